/* Three ranks say anything to the PMI server, end at any time, and see barriers fail. */
#include "daemon/shepherd/pmi/message.h"
#include "daemon/shepherd/pmi/server.h"
#include "test/fuzz/fuzz.h"

enum { RANKS = 3, SWITCH_RANK = 0xf0, END_RANK, EXCHANGE, FAIL_EXCHANGE };

struct host {
    bool exchanging;
    struct writer share;
};

/* Every answer is one whole message, in one version or the other. */
static void on_send(void *host UNUSED, uint32_t index, const void *bytes, size_t length)
{
    struct pmi_message message;
    char *copy = memcpy(malloc(length), bytes, length);
    assert(index < RANKS);
    assert(pmi_parse(copy[0] == 'c' ? 1 : 2, copy, length, &message) == (ssize_t)length ||
           length > PMI_MESSAGE_MAX_BYTES);
    free(copy);
}

static void on_exchange(void *arg, const struct writer *share)
{
    struct host *host = arg;
    assert(!host->exchanging);
    host->exchanging = true;
    write_raw(&host->share, share->bytes, share->length);
}

static void on_abort(void *host UNUSED, uint32_t index, int exit_status, const char *text)
{
    assert(index < RANKS && exit_status > 0 && exit_status <= UINT8_MAX && *text);
}

static bool on_publish(void *host UNUSED, const char *name, const char *port UNUSED)
{
    return *name;
}

static char *on_look_up(void *host UNUSED, const char *name)
{
    return *name ? strdup(name) : NULL;
}

static void finish_exchange(struct pmi *pmi, struct host *host, bool fails)
{
    if (!host->exchanging)
        return;
    pmi_take_share(pmi, reader_of(host->share.bytes, host->share.length));
    writer_free(&host->share);
    host->exchanging = false;
    pmi_release(pmi, fails ? "a host is lost" : NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const struct pmi_io io = {on_send, on_exchange, on_abort, on_publish, on_look_up};
    static const uint32_t ranks[RANKS] = {0, 1, 2};
    struct layout layout = {&(struct layout_block){0, 0, 1, RANKS, 1}, 1, RANKS};
    struct host host = {0};
    struct pmi *pmi = pmi_create(&(struct pmi_job){"job", &layout, ranks, RANKS}, &io, &host);
    for (size_t i = 0, rank = 0; i < length; i++)
        if (bytes[i] == SWITCH_RANK)
            rank = (rank + 1) % RANKS;
        else if (bytes[i] == END_RANK)
            pmi_rank_ended(pmi, rank);
        else if (bytes[i] == EXCHANGE || bytes[i] == FAIL_EXCHANGE)
            finish_exchange(pmi, &host, bytes[i] == FAIL_EXCHANGE);
        else
            pmi_input(pmi, rank, &bytes[i], 1);
    pmi_destroy(pmi);
    writer_free(&host.share);
    return 0;
}
