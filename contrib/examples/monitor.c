/* Attaches from outside, finds a job by name, describes it, and talks to its ranks.
 *
 *     bugle start
 *     bugle run --name primes -n 4 ./workers &
 *     ./monitor primes [stop]
 */
#include <bugle/bugle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TAG_QUESTION, TAG_ANSWER, TAG_STOP }; /* as in workers.c */
enum { PATIENCE_MS = 60 * 1000 };

static void check(int error)
{
    if (error < 0) {
        fprintf(stderr, "monitor: %s\n", bugle_last_error());
        exit(EXIT_FAILURE);
    }
}

static void show_rank(bugle_t *b, bugle_name_t rank, const char *host)
{
    bugle_match_t its_answer = {.from = rank, .tag = TAG_ANSWER};
    bugle_status_t status;
    void *answer;
    char **keys;
    size_t count;
    check(bugle_rml_recv_alloc(b, its_answer, &answer, 0, PATIENCE_MS, &status));
    check(bugle_keys(b, rank, &keys, &count));
    printf("rank %u on %s: %.*s; keys:", rank.rank, host, (int)status.length, (char *)answer);
    for (size_t i = 0; i < count; i++)
        printf(" %s", keys[i]);
    printf("\n");
    free(keys);
    free(answer);
}

int main(int argc, char **argv)
{
    bugle_t *b;
    bugle_job_t *description;
    uint32_t job;
    bool stops = argc == 3 && strcmp(argv[2], "stop") == 0;
    if (argc != 2 && !stops) {
        fprintf(stderr, "usage: monitor JOB-NAME [stop]\n");
        return EXIT_FAILURE;
    }
    check(bugle_open(&b, BUGLE_ATTACH));
    check(bugle_job_find(b, argv[1], PATIENCE_MS, &job));
    check(bugle_job_describe(b, job, &description));
    printf("%s has %u ranks on", argv[1], bugle_job_size(description));
    for (uint32_t i = 0; i < bugle_job_host_count(description); i++)
        printf(" %s", bugle_job_host(description, i));
    printf("\n");

    bugle_name_t everyone = {job, BUGLE_ALL_RANKS};
    check(bugle_rml_send(b, everyone, TAG_QUESTION, NULL, 0, PATIENCE_MS));
    for (uint32_t rank = 0; rank < bugle_job_size(description); rank++)
        show_rank(b, (bugle_name_t){job, rank}, bugle_job_host_of(description, rank));
    if (stops)
        check(bugle_rml_send(b, everyone, TAG_STOP, NULL, 0, PATIENCE_MS));
    bugle_job_free(description);
    check(bugle_close(b));
    return EXIT_SUCCESS;
}
