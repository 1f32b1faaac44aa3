/* TLS 1.3 in which the instance's key is the only credential, with forward secrecy. */
#ifndef OOB_TLS_H
#define OOB_TLS_H

#include <openssl/ssl.h>
#include <stdbool.h>

#include "oob/boot.h"

/* Fails with NULL. The key must outlast the context. */
SSL_CTX *tls_create_context(const uint8_t key[KEY_BYTES]);

/* Returns NULL without memory. */
SSL *tls_create(SSL_CTX *context, bool dialled);

/* Whether a finished handshake proved that the peer has the key. */
bool tls_proved_key(const SSL *connection);

#endif
