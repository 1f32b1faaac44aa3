/* Usage: scenario NAME */
#include "test/system/api/scenario.h"

#include <fcntl.h>

bugle_t *b;
uint32_t job, rank, size;

void open_bugle(int flags)
{
    OK(bugle_open(&b, flags));
    job = bugle_self(b).job;
    rank = bugle_self(b).rank;
    size = bugle_size(b);
}

void close_bugle(void)
{
    OK(bugle_close(b));
    b = NULL;
}

void barrier(void)
{
    OK(bugle_fence(b, FOREVER));
}

void check_failed(const char *file, int line, const char *text, long long got, long long wanted)
{
    fprintf(stderr, "%s:%d: rank %u: %s is %lld, not %lld (last error: %s)\n", file, line, rank,
            text, got, wanted, bugle_last_error());
    _exit(EXIT_FAILURE);
}

void give_sign(const char *name)
{
    OK(close(open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)));
}

bool has_sign(const char *name)
{
    return access(name, F_OK) == 0;
}

void nap(void)
{
    nanosleep(&(struct timespec){0, NS_PER_MS}, NULL);
}

void await_sign(const char *name)
{
    while (!has_sign(name))
        nap();
}

struct iovec make_room(size_t length)
{
    struct iovec room = {calloc(MAX(length, 1), 1), length};
    CHECK(room.iov_base);
    return room;
}

static uint64_t pattern_word(uint64_t seed, size_t offset)
{
    uint64_t word = (seed * 0xbf58476d1ce4e5b9U + offset + 1) * 0x9e3779b97f4a7c15U;
    return word ^ word >> 29;
}

struct iovec make_pattern(uint64_t seed, size_t length)
{
    uint64_t *words = make_room(length + sizeof *words).iov_base;
    for (size_t offset = 0; offset < length; offset += sizeof *words)
        words[offset / sizeof *words] = pattern_word(seed, offset);
    return (struct iovec){words, length};
}

bool is_pattern(const void *bytes, uint64_t seed, size_t length)
{
    uint64_t word;
    size_t offset = 0;
    for (; length - offset >= sizeof word; offset += sizeof word) {
        memcpy(&word, (const char *)bytes + offset, sizeof word);
        if (word != pattern_word(seed, offset))
            return false;
    }
    word = pattern_word(seed, offset);
    return memcmp((const char *)bytes + offset, &word, length - offset) == 0;
}

void send_number(bugle_name_t to, uint64_t tag, uint64_t number)
{
    OK(bugle_rml_send(b, to, tag, &(struct iovec){&number, sizeof number}, 1, FOREVER));
}

uint64_t receive_number(bugle_match_t match)
{
    uint64_t number;
    bugle_status_t status;
    OK(bugle_rml_recv(b, match, &(struct iovec){&number, sizeof number}, 1, 0, FOREVER, &status));
    CHECK_EQUAL(status.length, sizeof number);
    return number;
}

void send_pattern(bugle_name_t to, uint64_t tag, uint64_t seed, size_t length)
{
    struct iovec message = make_pattern(seed, length);
    OK(bugle_rml_send(b, to, tag, &message, 1, FOREVER));
    free(message.iov_base);
}

void receive_pattern(bugle_match_t match, uint64_t seed, size_t length)
{
    struct iovec room = make_room(length);
    bugle_status_t status;
    OK(bugle_rml_recv(b, match, &room, 1, 0, FOREVER, &status));
    CHECK_EQUAL(status.length, length);
    CHECK_EQUAL(status.received, length);
    CHECK(is_pattern(room.iov_base, seed, length));
    free(room.iov_base);
}

int try_receive(bugle_match_t match, int timeout_ms)
{
    return bugle_rml_recv(b, match, NULL, 0, 0, timeout_ms, NULL);
}

void await_message(bugle_match_t match)
{
    int error = bugle_rml_recv(b, match, NULL, 0, BUGLE_PEEK, FOREVER, NULL);
    OK(error == BUGLE_ETRUNCATED ? 0 : error);
}

void count_call(const bugle_status_t *status, const struct iovec *iov UNUSED, int count UNUSED,
                void *arg)
{
    struct tally *tally = arg;
    tally->status = *status;
    tally->calls++;
}

void post_receive(bugle_match_t match, int flags, struct tally *tally)
{
    struct iovec room = {&tally->number, sizeof tally->number};
    OK(bugle_rml_recv_nb(b, match, &room, 1, flags, count_call, tally));
}

void await_calls(const struct tally *tally, unsigned calls)
{
    while (tally->calls < calls)
        CHECK(bugle_progress(b, FOREVER) > 0);
    CHECK_EQUAL(tally->calls, calls);
}

static const struct scenario *find_scenario(const char *name)
{
    static const struct scenario *const topics[] = {
        broadcast_scenarios, callback_scenarios, directory_scenarios, exit_scenarios,
        flow_scenarios,      form_scenarios,     loop_scenarios,      matching_scenarios,
        misuse_scenarios,    opening_scenarios,  thread_scenarios,    timeout_scenarios,
        wireup_scenarios};
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        for (const struct scenario *scenario = topics[i]; scenario->name; scenario++)
            if (strcmp(scenario->name, name) == 0)
                return scenario;
    return NULL;
}

int main(int argc, char **argv)
{
    const struct scenario *scenario = argc == 2 ? find_scenario(argv[1]) : NULL;
    if (!scenario) {
        fputs("scenario: give the name of one scenario\n", stderr);
        return EXIT_FAILURE;
    }
    if (!scenario->opens_for_itself)
        open_bugle(0);
    scenario->run();
    if (b)
        close_bugle();
    return EXIT_SUCCESS;
}
