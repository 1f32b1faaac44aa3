/* Times PRRTE's RML between its daemons 0 and 1. Only a daemon can call that RML, so this is a
 * library to preload into prterun and prted, where it runs on a thread of its own.
 *
 * $TMPDIR/wired is a FIFO on each host, which the job opens to say that the daemons are wired up.
 * It writes nothing there, and the measures are over when the leader closes its end. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "measure.h"
#include "util/base.h"

/* PRRTE 3 installs no headers for these. */
enum { PMIX_BYTE = 2 };
typedef void prte_rml_cb(int status, void *peer, void *buffer, uint32_t tag, void *context);
extern char prte_name_wildcard;
void *PMIx_Data_buffer_create(void);
int PMIx_Data_pack(void *target, void *buffer, void *source, int count, uint16_t type);
int prte_rml_send_buffer_nb(uint32_t rank, void *buffer, uint32_t tag);
void prte_rml_recv_buffer_nb(void *peer, uint32_t tag, bool persistent, prte_rml_cb *callback,
                             void *context);

/* Tags that PRRTE does not use. The last message of a burst asks for the reply. */
enum { TAG_MORE = 700, TAG_LAST, TAG_REPLY };

struct probe {
    bool leads;
    void *payload;
    struct exchange left; /* of the exchange under way */
    sem_t finished;
};

static void send_message(struct probe *probe, uint32_t tag, size_t size)
{
    void *buffer = PMIx_Data_buffer_create();
    if (PMIx_Data_pack(NULL, buffer, probe->payload, (int)size, PMIX_BYTE) != 0 ||
        prte_rml_send_buffer_nb(probe->leads ? 1 : 0, buffer, tag) != 0)
        errx(1, "cannot send through PRRTE's RML");
}

static void send_burst(struct probe *probe)
{
    for (long i = 1; i < probe->left.burst; i++)
        send_message(probe, TAG_MORE, probe->left.size);
    send_message(probe, TAG_LAST, probe->left.size);
}

/* Round trips stay on PRRTE's event thread, as its own messages do, so no hand-over is timed. */
static void on_message(UNUSED int status, UNUSED void *peer, UNUSED void *buffer, uint32_t tag,
                       void *context)
{
    struct probe *probe = context;
    if (tag == TAG_LAST)
        send_message(probe, TAG_REPLY, REPLY_BYTES);
    else if (tag == TAG_REPLY && --probe->left.rounds > 0)
        send_burst(probe);
    else if (tag == TAG_REPLY)
        sem_post(&probe->finished);
}

static void lead_exchange(void *context, const struct exchange *exchange)
{
    struct probe *probe = context;
    probe->left = *exchange;
    send_burst(probe);
    while (sem_wait(&probe->finished) != 0)
        continue;
}

static int wait_until_wired(void)
{
    const char *directory = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/wired", directory ? directory : "/tmp");
    int fifo = open(path, O_WRONLY | O_CLOEXEC);
    if (fifo < 0)
        err(1, "cannot open %s", path);
    return fifo;
}

static void *probe_run(void *context)
{
    struct probe *probe = context;
    int fifo = wait_until_wired();
    for (uint32_t tag = TAG_MORE; tag <= TAG_REPLY; tag++)
        prte_rml_recv_buffer_nb(&prte_name_wildcard, tag, true, on_message, probe);
    if (probe->leads)
        measure_exchanges(&DEFAULT_OPTIONS, lead_exchange, probe);
    close(fifo);
    return NULL;
}

__attribute__((constructor)) static void probe_start(void)
{
    static struct probe probe;
    probe.leads = strcmp(program_invocation_short_name, "prted") != 0;
    probe.payload = payload_create(options_room(&DEFAULT_OPTIONS));
    sem_init(&probe.finished, 0, 0);
    unsetenv("LD_PRELOAD");

    pthread_t thread;
    if (pthread_create(&thread, NULL, probe_run, &probe) != 0)
        errx(1, "cannot start the thread that measures");
}
