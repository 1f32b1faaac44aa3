/* The ranks of contrib/bench/faults. Rank 0 makes the file MODE.ready when it has begun, and prints
 * its figures once the file MODE.enough exists.
 *
 *     echo   round trips, back to back: the longest, in ms
 *     ping   round trips, 1 ms apart: the median, the 99th and 99.9th percentiles and the longest
 *     bulk   messages of 1 MiB from rank 0 to rank 1: GB/s
 *     flood  rank 0 stops itself, and the others send to it until they are ended */
#include <bugle/bugle.h>
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/base.h"
#include "util/clock.h"

enum { TAG_MORE, TAG_LAST };
enum { SMALL_BYTES = 64, FLOOD_BYTES = 4 * KIB, MAX_SAMPLES = 1 << 20 };

static bugle_t *bugle;
static char ready[32], enough[32], payload[MIB];

static void check(int error)
{
    if (error < 0)
        errx(EXIT_FAILURE, "%s", bugle_last_error());
}

static void send_to(uint32_t rank, uint64_t tag, size_t length)
{
    check(bugle_rml_send(bugle, (bugle_name_t){bugle_self(bugle).job, rank}, tag,
                         &(struct iovec){payload, length}, 1, -1));
}

static uint64_t receive(void)
{
    bugle_status_t status;
    check(bugle_rml_recv(bugle, (bugle_match_t){BUGLE_ANY, 0, UINT64_MAX},
                         &(struct iovec){payload, sizeof payload}, 1, 0, -1, &status));
    return status.tag;
}

static void say_ready(void)
{
    FILE *file = fopen(ready, "we");
    if (!file || fclose(file) != 0)
        err(EXIT_FAILURE, "cannot make %s", ready);
}

static bool goes_on(void)
{
    return access(enough, F_OK) != 0;
}

static double round_trip_ms(void)
{
    uint64_t start_ns = clock_ns();
    send_to(1, TAG_MORE, SMALL_BYTES);
    receive();
    return (double)(clock_ns() - start_ns) / NS_PER_MS;
}

static void lead_echo(void)
{
    double longest = 0;
    while (goes_on()) {
        double ms = round_trip_ms();
        longest = MAX(longest, ms);
    }
    printf("%.0f\n", longest);
}

static int compare(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static void lead_ping(void)
{
    static double samples[MAX_SAMPLES];
    size_t count = 0;
    do
        samples[count++] = round_trip_ms();
    while (poll(NULL, 0, 1) == 0 && count < MAX_SAMPLES && goes_on());
    qsort(samples, count, sizeof *samples, compare);
    printf("%.2f, %.2f, %.2f, %.2f\n", samples[count / 2], samples[count * 99 / 100],
           samples[count * 999 / 1000], samples[count - 1]);
}

static void lead_bulk(void)
{
    uint64_t start_ns = clock_ns(), bytes = 0;
    for (; goes_on(); bytes += sizeof payload)
        send_to(1, TAG_MORE, sizeof payload);
    printf("%.2f\n", (double)bytes / (double)(clock_ns() - start_ns));
}

static void lead(const char *mode)
{
    say_ready();
    if (strcmp(mode, "echo") == 0)
        lead_echo();
    else if (strcmp(mode, "ping") == 0)
        lead_ping();
    else if (strcmp(mode, "bulk") == 0)
        lead_bulk();
    else if (strcmp(mode, "flood") == 0)
        raise(SIGSTOP);
    else
        errx(EXIT_FAILURE, "there is no mode '%s'", mode);
    send_to(1, TAG_LAST, 0);
}

static void follow(const char *mode)
{
    bool answers = strcmp(mode, "bulk") != 0;
    while (strcmp(mode, "flood") == 0)
        send_to(0, TAG_MORE, FLOOD_BYTES);
    while (receive() != TAG_LAST)
        if (answers)
            send_to(0, TAG_MORE, SMALL_BYTES);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(EXIT_FAILURE, "give a mode: echo, ping, bulk or flood");
    snprintf(ready, sizeof ready, "%s.ready", argv[1]);
    snprintf(enough, sizeof enough, "%s.enough", argv[1]);
    check(bugle_open(&bugle, 0));
    check(bugle_fence(bugle, -1));
    (bugle_self(bugle).rank == 0 ? lead : follow)(argv[1]);
    check(bugle_close(bugle));
    return EXIT_SUCCESS;
}
