/* PMI's two encodings of one thing: a command with named fields.
 *
 *   PMI-1:  cmd=put key=K value=V\n
 *   PMI-2:  six characters of decimal length, then cmd=kvs-put;key=K;value=V; with ';' doubled */
#ifndef DAEMON_SHEPHERD_PMI_MESSAGE_H
#define DAEMON_SHEPHERD_PMI_MESSAGE_H

#include <sys/types.h>

#include "rml/wire.h"

enum { PMI_MESSAGE_MAX_BYTES = 64 * KIB, PMI_FIELDS_KEPT = 16 };

struct pmi_field {
    const char *name, *value;
};

/* The first field is the command. Any past those that are kept are dropped. */
struct pmi_message {
    struct pmi_field fields[PMI_FIELDS_KEPT];
    size_t count;
};

/* Takes one message apart in place. Returns its length, 0 if it is not all there yet, or -1. */
ssize_t pmi_parse(int version, char *bytes, size_t length, struct pmi_message *message);
void pmi_format(int version, struct writer *writer, const struct pmi_message *message);

/* Returns NULL if there is no such field. */
const char *pmi_get(const struct pmi_message *message, const char *name);
/* Does nothing if the value is NULL. */
void pmi_add(struct pmi_message *message, const char *name, const char *value);

#endif
