/* A job for monitor.c to watch. Each rank counts primes, and between steps answers questions.
 *
 *     bugle run --name primes -n 4 ./workers
 */
#include <bugle/bugle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TAG_QUESTION, TAG_ANSWER, TAG_STOP }; /* as in monitor.c */
enum { FOREVER = -1, PAUSE_MS = 1 };

struct worker {
    bugle_t *b;
    unsigned long next, primes;
    bool stopped;
};

static void check(int error)
{
    if (error < 0) {
        fprintf(stderr, "workers: %s\n", bugle_last_error());
        exit(EXIT_FAILURE);
    }
}

static bool is_prime(unsigned long number)
{
    for (unsigned long divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return true;
}

static void on_message(const bugle_status_t *status, const struct iovec *iov, int count, void *arg)
{
    struct worker *worker = arg;
    char answer[80];
    (void)iov;
    (void)count;
    if (status->error || status->tag == TAG_STOP) {
        worker->stopped = true;
        return;
    }
    snprintf(answer, sizeof answer, "%lu primes below %lu", worker->primes, worker->next);
    /* A monitor that has left is no reason to stop, so the result is ignored. */
    bugle_rml_send(worker->b, status->peer, TAG_ANSWER, &(struct iovec){answer, strlen(answer)}, 1,
                   FOREVER);
}

int main(void)
{
    struct worker worker = {0};
    check(bugle_open(&worker.b, 0));
    worker.next = 2 + bugle_self(worker.b).rank;
    check(bugle_put(worker.b, "method", "trial division", sizeof "trial division"));
    check(bugle_fence(worker.b, FOREVER));

    bugle_match_t anything = {.from = BUGLE_ANY, .ignore = UINT64_MAX};
    check(bugle_rml_recv_nb(worker.b, anything, NULL, 0, BUGLE_PERSISTENT, on_message, &worker));
    while (!worker.stopped) {
        worker.primes += is_prime(worker.next);
        worker.next += bugle_size(worker.b);
        check(bugle_progress(worker.b, PAUSE_MS));
    }
    check(bugle_close(worker.b));
    return EXIT_SUCCESS;
}
