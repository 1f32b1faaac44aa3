/* The PMI-1 and PMI-2 server for one job's ranks on one host, with no I/O of its own.
 * Ranks are known by their index on this host. */
#ifndef DAEMON_SHEPHERD_PMI_SERVER_H
#define DAEMON_SHEPHERD_PMI_SERVER_H

#include "rml/layout.h"

/* None of these may call back into the server. */
struct pmi_io {
    void (*send)(void *host, uint32_t index, const void *bytes, size_t length);
    /* Every rank here is in a barrier. Swap this share for all hosts', pass each to
     * pmi_take_share, and then call pmi_release. */
    void (*exchange)(void *host, const struct writer *share);
    /* Ends the job with this exit status, because of that rank. The text follows "rank N". */
    void (*abort)(void *host, uint32_t index, int exit_status, const char *text);
    /* A NULL port withdraws the name. */
    bool (*publish)(void *host, const char *name, const char *port);
    /* Returns the port, to free(), or NULL. */
    char *(*look_up)(void *host, const char *name);
};

struct pmi_job {
    const char *name; /* unlike any other running job's */
    const struct layout *layout;
    const uint32_t *ranks; /* those on this host */
    uint32_t count;
};

struct pmi *pmi_create(const struct pmi_job *job, const struct pmi_io *io, void *host);
void pmi_destroy(struct pmi *pmi);

void pmi_input(struct pmi *pmi, uint32_t index, const void *bytes, size_t length);
void pmi_rank_ended(struct pmi *pmi, uint32_t index);

void pmi_take_share(struct pmi *pmi, struct reader share);
/* `problem` is NULL, or says why the exchange failed. */
void pmi_release(struct pmi *pmi, const char *problem);

#endif
