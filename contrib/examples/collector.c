/* Rank 0 collects reports in a poll loop of its own, until every other rank has ended.
 *
 *     bugle run -n 4 ./collector
 */
#include <bugle/bugle.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { TAG_REPORT, STEPS = 3, FOREVER = -1 };

static void check(int error)
{
    if (error < 0) {
        fprintf(stderr, "collector: %s\n", bugle_last_error());
        exit(EXIT_FAILURE);
    }
}

static void report(bugle_t *b)
{
    bugle_name_t collector = {bugle_self(b).job, 0};
    bugle_buffer_t *buffer;
    check(bugle_buffer_create(&buffer));
    for (uint32_t step = 1; step <= STEPS; step++) {
        bugle_buffer_clear(buffer);
        check(bugle_pack_uint32(buffer, step));
        check(bugle_pack_double(buffer, 1.0 / (1U << step)));
        check(bugle_rml_send_buffer(b, collector, TAG_REPORT, buffer, FOREVER));
    }
    bugle_buffer_destroy(buffer);
}

/* Runs once for each report, and once more, with an error, when no rank is left to send one. */
static void on_report(const bugle_status_t *status, bugle_buffer_t *buffer, void *finished)
{
    uint32_t step;
    double residual;
    if (status->error) {
        printf("no more reports: %s\n", bugle_strerror(status->error));
        *(bool *)finished = true;
        return;
    }
    check(bugle_unpack_uint32(buffer, &step));
    check(bugle_unpack_double(buffer, &residual));
    printf("rank %u, step %u: residual %g\n", status->peer.rank, step, residual);
}

static void collect(bugle_t *b)
{
    bugle_match_t reports = {.from = {bugle_self(b).job, BUGLE_ANY_RANK}, .tag = TAG_REPORT};
    struct pollfd fds[] = {{bugle_fd(b), POLLIN, 0}}; /* The program's own would follow. */
    bool finished = false;
    check(fds[0].fd);
    check(bugle_rml_recv_buffer_nb(b, reports, BUGLE_PERSISTENT, on_report, &finished));
    while (!finished)
        if (poll(fds, 1, FOREVER) > 0 && fds[0].revents)
            check(bugle_progress(b, 0));
}

int main(void)
{
    bugle_t *b;
    check(bugle_open(&b, 0));
    if (bugle_self(b).rank != 0)
        report(b);
    else if (bugle_size(b) > 1)
        collect(b);
    check(bugle_close(b));
    return EXIT_SUCCESS;
}
