/* TCP addresses, always numeric: "10.0.0.1:4000" or "[fd00::1]:4000". */
#ifndef OOB_ADDRESS_H
#define OOB_ADDRESS_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "util/base.h"

enum { MAX_ADDRESSES = 32, ADDRESS_TEXT_BYTES = INET6_ADDRSTRLEN + 8 };

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

void address_format(const union address *address, char text[ADDRESS_TEXT_BYTES]);

/* Reads another daemon's addresses, separated by spaces, and returns how many are worth dialling.
 * Unless that daemon shares this host, any that this host has too (a container bridge's, say) would
 * only lead back here, and are left out. */
size_t addresses_parse(const char *text, union address addresses[MAX_ADDRESSES]);

/* Listens on a port of the kernel's choosing, on loopback or everywhere. Returns the socket, and in
 * `*text` the addresses to give others, to free(). Or fails. */
int address_listen(bool loopback, char **text);

/* Starts to connect. Returns the socket, or -1 with errno set. */
int address_dial(const union address *address);
/* The errno with which connecting ended, or 0. */
int socket_error(int socket);

#endif
