/* Runs seeds in a child process, so that even a crash or a hang is reported with its seed. */
#include "test/sim/sim.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_SEEDS = 2000, SEED_TIME_LIMIT_S = 120, EXIT_USAGE = 2 };

struct progress {
    uint64_t seed;
    struct tally tally;
};

struct sim sim;
struct tally *tally;
bool verbose;

static void print_list(const char *format, va_list arguments)
{
    printf("%3" PRIu64 ".%06" PRIu64 " ", sim.now / SECOND, sim.now % SECOND);
    vprintf(format, arguments);
    putchar('\n');
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_list(format, arguments);
    va_end(arguments);
}

void fail_seed(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_list(format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

/* Returns whether all passed. If not, `progress` has the seed that failed. */
static bool run_seeds(struct progress *progress, uint64_t end)
{
    pid_t child = fork();
    if (child == 0) {
        for (; progress->seed < end; progress->seed++) {
            alarm(SEED_TIME_LIMIT_S);
            scenario_run(progress->seed);
        }
        exit(EXIT_SUCCESS);
    }
    int status = -1;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        perror("sim");
    else if (WIFSIGNALED(status))
        printf("%s\n", strsignal(WTERMSIG(status)));
    return status == 0;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"seed", required_argument, NULL, 's'},
                                            {"count", required_argument, NULL, 'c'},
                                            {"keep-going", no_argument, NULL, 'k'},
                                            {"verbose", no_argument, NULL, 'v'},
                                            {0}};
    uint64_t first = 1, count = 0, usual_count = DEFAULT_SEEDS, failures = 0;
    bool keep_going = false;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?') {
            fprintf(stderr, "usage: sim [--seed FIRST] [--count N] [--keep-going] [--verbose]\n");
            return EXIT_USAGE;
        }
        if (option == 's') {
            first = strtoull(optarg, NULL, 0);
            usual_count = 1;
        }
        count = option == 'c' ? strtoull(optarg, NULL, 0) : count;
        keep_going |= option == 'k';
        verbose |= option == 'v';
    }
    uint64_t end = first + (count ? count : usual_count);
    struct progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED) {
        perror("sim");
        return EXIT_FAILURE;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    tally = &progress->tally;
    progress->seed = first;
    while (progress->seed < end && (keep_going || !failures) && !run_seeds(progress, end)) {
        printf("FAILED; to replay: %s --verbose --seed %" PRIu64 "\n", argv[0], progress->seed++);
        failures++;
    }
    printf("%" PRIu64 " seeds, %" PRIu64 " failed: %" PRIu64 " messages, %" PRIu64
           " fence outcomes, %" PRIu64 " notices of exits, %" PRIu64 " faults, %" PRIu64
           " daemons lost; the largest heap was %zu%% of its budget\n",
           progress->seed - first, failures, tally->messages, tally->fences, tally->exits,
           tally->faults, tally->lost, tally->peak_percent);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
