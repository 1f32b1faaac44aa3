#include "test/system/faults/scenario.h"

#include <fcntl.h>

enum { SHORT_BYTES = 200, LONG_BYTES = 300 * KIB, ONE_LONG_IN = 16, OFFSETS = 4093 };

char **arguments;
static bool closed;
static uint8_t noise[LONG_BYTES + OFFSETS];

void check_failed(const char *file, int line, const char *what, long long found)
{
    fprintf(stderr, "%s:%d: %s: not %s, but %lld (last error: %s)\n", basename(file), line,
            arguments[1], what, found, bugle_last_error());
    fflush(stdout);
    _exit(EXIT_CHECK_FAILED);
}

void check_equal(const char *file, int line, const char *what, long long found, long long wanted)
{
    if (found != wanted)
        check_failed(file, line, what, found);
}

void close_early(bugle_t *b)
{
    OK(bugle_close(b));
    closed = true;
}

uint32_t number_argument(int index)
{
    CHECK(arguments[index]);
    return (uint32_t)strtoul(arguments[index], NULL, 10);
}

void tally(const char *file)
{
    int fd = open(file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    EXPECT(write(fd, ".", 1), 1);
    close(fd);
}

static uint64_t mix(uint64_t number)
{
    number = (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return ((number ^ number >> 31) * UINT64_C(0xbf58476d1ce4e5b9)) >> 16;
}

static struct iovec numbered(bugle_name_t sender, uint64_t number)
{
    uint64_t hash = mix(number + ((uint64_t)sender.rank << 32));
    return (struct iovec){noise + hash % OFFSETS,
                          mix(hash) % (hash % ONE_LONG_IN ? SHORT_BYTES : LONG_BYTES)};
}

int send_numbered(bugle_t *b, bugle_name_t to, uint64_t number, int timeout_ms)
{
    struct iovec message = numbered(bugle_self(b), number);
    return bugle_rml_send(b, to, number, &message, 1, timeout_ms);
}

void check_numbered(const bugle_status_t *status, const void *bytes, uint64_t number)
{
    struct iovec wanted = numbered(status->peer, number);
    EXPECT(status->tag, number);
    EXPECT(status->length, wanted.iov_len);
    CHECK(!wanted.iov_len || memcmp(bytes, wanted.iov_base, wanted.iov_len) == 0);
}

void receive_numbered(bugle_t *b, bugle_name_t from, uint64_t number)
{
    static uint8_t room[LONG_BYTES];
    bugle_status_t status;
    OK(bugle_rml_recv(b, (bugle_match_t){from, 0, UINT64_MAX}, &(struct iovec){room, sizeof room},
                      1, 0, FOREVER, &status));
    check_numbered(&status, room, number);
}

int receive_any(bugle_t *b, bugle_name_t from)
{
    return bugle_rml_recv(b, (bugle_match_t){from, 0, UINT64_MAX}, NULL, 0, 0, FOREVER, NULL);
}

int main(int argc, char **argv)
{
    const struct scenario *scenario = scenarios;
    bugle_t *b = NULL;
    arguments = argv;
    while (argc > 1 && scenario->name && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    CHECK(argc > 1 && scenario->name);
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)mix(i);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!scenario->stays_closed)
        OK(bugle_open(&b, BUGLE_ATTACH));
    scenario->run(b);
    if (b && !closed)
        OK(bugle_close(b));
    return EXIT_SUCCESS;
}
