#include "oob/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/util.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/error.h"
#include "util/memory.h"

static socklen_t length_of(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

void address_format(const union address *address, char text[ADDRESS_TEXT_BYTES])
{
    char host[INET6_ADDRSTRLEN];
    bool v4 = address->any.sa_family == AF_INET;
    inet_ntop(address->any.sa_family,
              v4 ? (const void *)&address->v4.sin_addr : &address->v6.sin6_addr, host, sizeof host);
    snprintf(text, ADDRESS_TEXT_BYTES, v4 ? "%s:%hu" : "[%s]:%hu", host,
             ntohs(address->v4.sin_port));
}

static bool is_own(const union address *address, const struct ifaddrs *interfaces)
{
    for (const struct ifaddrs *own = interfaces; own; own = own->ifa_next)
        if (own->ifa_addr && evutil_sockaddr_cmp(own->ifa_addr, &address->any, 0) == 0)
            return true;
    return false;
}

static size_t drop_own(union address *addresses, size_t count)
{
    struct ifaddrs *interfaces;
    size_t kept = 0;
    if (count < 2 || getifaddrs(&interfaces) < 0)
        return count;
    for (size_t i = 0; i < count; i++)
        if (!is_own(&addresses[i], interfaces))
            addresses[kept++] = addresses[i];
    freeifaddrs(interfaces);
    return kept ? kept : count;
}

size_t addresses_parse(const char *text, union address addresses[MAX_ADDRESSES])
{
    char *words = text_copy(text), *rest = words;
    size_t count = 0;
    for (const char *word; count < MAX_ADDRESSES && (word = strsep(&rest, " \n"));) {
        int length = sizeof *addresses;
        count += evutil_parse_sockaddr_port(word, &addresses[count].any, &length) == 0;
    }
    free(words);
    return drop_own(addresses, count);
}

static int listen_on(union address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    socklen_t length = length_of(address);
    if (fd < 0)
        return -1;
    if (address->any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, &address->any, length) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, &address->any, &length) == 0)
        return fd;
    close(fd);
    return -1;
}

static bool is_worth_offering(const struct ifaddrs *interface, sa_family_t widest)
{
    const union address *address = (const void *)interface->ifa_addr;
    if (!address || (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
        return false;
    return address->any.sa_family == AF_INET ||
           (address->any.sa_family == AF_INET6 && widest == AF_INET6 &&
            !IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr));
}

static char *describe(const union address *bound, bool loopback)
{
    char text[MAX_ADDRESSES * ADDRESS_TEXT_BYTES], *end = text;
    struct ifaddrs *interfaces = NULL;
    size_t count = 0;
    if (!loopback)
        getifaddrs(&interfaces);
    for (const struct ifaddrs *i = interfaces; i && count < MAX_ADDRESSES; i = i->ifa_next) {
        if (!is_worth_offering(i, bound->any.sa_family))
            continue;
        union address address;
        memcpy(&address, i->ifa_addr, length_of((const void *)i->ifa_addr));
        address.v4.sin_port = bound->v4.sin_port; /* at the same place in both families */
        if (count++)
            *end++ = ' ';
        address_format(&address, end);
        end += strlen(end);
    }
    freeifaddrs(interfaces);
    return count ? text_copy(text) : text_format("127.0.0.1:%hu", ntohs(bound->v4.sin_port));
}

int address_listen(bool loopback, char **text)
{
    union address address = {.v6.sin6_family = AF_INET6};
    int fd = loopback ? -1 : listen_on(&address);
    if (fd < 0) {
        address.v4 =
            (struct sockaddr_in){.sin_family = AF_INET,
                                 .sin_addr.s_addr = htonl(loopback ? INADDR_LOOPBACK : INADDR_ANY)};
        fd = listen_on(&address);
    }
    if (fd < 0)
        return fail(BUGLE_ESYSTEM, "cannot listen for other daemons: %m");
    *text = describe(&address, loopback);
    return fd;
}

int address_dial(const union address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, &address->any, length_of(address)) == 0 || errno == EINPROGRESS)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

int socket_error(int socket)
{
    int error = 0;
    getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error;
}
