/* Host lists, as users and schedulers write them. Nothing here resolves a name. */
#ifndef UTIL_HOSTLIST_H
#define UTIL_HOSTLIST_H

#include <stddef.h>
#include <stdint.h>

enum { HOST_SLOTS_AUTO = 0 }; /* the host's core count decides */

/* A host that is listed again counts again towards MAX_HOSTS. */
enum { MAX_HOSTS = 1 << 20, MAX_HOST_SLOTS = 1 << 20 };

struct host {
    char *name; /* in lower case; an IPv6 address has no brackets */
    char *user; /* to log in as, or NULL */
    uint32_t slots;
};

/* Each host once, in the order first listed. A zeroed list is empty. */
struct hostlist {
    struct host *hosts;
    size_t count;
};

/* These fill an empty list, or fail and leave it empty. The text is that of --host: "a,b:2". */
int hostlist_parse(struct hostlist *list, const char *text);
int hostlist_read(struct hostlist *list, const char *path);

void hostlist_clear(struct hostlist *list);

#endif
