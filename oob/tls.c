#include "oob/tls.h"

#include <openssl/err.h>

#include "util/base.h"
#include "util/error.h"

#define SUITE_NAME "TLS_AES_128_GCM_SHA256"

static const unsigned char suite_number[] = {0x13, 0x01};
static const unsigned char identity[] = "bugle";

static SSL_SESSION *session_from_key(SSL *connection)
{
    const uint8_t *key = SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection));
    const SSL_CIPHER *suite = SSL_CIPHER_find(connection, suite_number);
    SSL_SESSION *session = SSL_SESSION_new();
    if (session && suite && SSL_SESSION_set1_master_key(session, key, KEY_BYTES) &&
        SSL_SESSION_set_cipher(session, suite) &&
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
        return session;
    SSL_SESSION_free(session);
    return NULL;
}

static int offer_key(SSL *connection, const EVP_MD *digest UNUSED, const unsigned char **id,
                     size_t *id_length, SSL_SESSION **session)
{
    *id = identity;
    *id_length = sizeof identity - 1;
    *session = session_from_key(connection);
    return *session != NULL;
}

static int find_key(SSL *connection, const unsigned char *id UNUSED, size_t id_length UNUSED,
                    SSL_SESSION **session)
{
    *session = session_from_key(connection);
    return *session != NULL;
}

static int refuse_certificate(X509_STORE_CTX *store UNUSED, void *arg UNUSED)
{
    return 0;
}

SSL_CTX *tls_create_context(const uint8_t key[KEY_BYTES])
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, SUITE_NAME) || !SSL_CTX_set_num_tickets(context, 0) ||
        !SSL_CTX_set_app_data(context, (void *)key)) {
        error_describe("cannot set up TLS: %s", ERR_error_string(ERR_get_error(), NULL));
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_clear_options(context, SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(context, offer_key);
    SSL_CTX_set_psk_find_session_callback(context, find_key);
    SSL_CTX_set_cert_verify_callback(context, refuse_certificate, NULL);
    return context;
}

SSL *tls_create(SSL_CTX *context, bool dialled)
{
    SSL *connection = SSL_new(context);
    if (connection && dialled) {
        /* A server without the key could fall back on a certificate, which must not do. */
        SSL_set_verify(connection, SSL_VERIFY_PEER, NULL);
        SSL_set_connect_state(connection);
    } else if (connection) {
        SSL_set_accept_state(connection);
    }
    return connection;
}

bool tls_proved_key(const SSL *connection)
{
    return SSL_session_reused(connection);
}
