#include <errno.h>
#include <signal.h>

#include <sys/wait.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/instance.h"
#include "libclient/launch.h"
#include "libclient/open.h"
#include "rml/layout.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/memory.h"
#include "util/process.h"

enum { ANSWER_MS = 30 * MS_PER_S };

static int read_spec(const struct arguments *arguments, struct job_spec *spec)
{
    const char *const *flags = arguments->flags;
    const char *map_by = flags[FLAG_MAP_BY] ? flags[FLAG_MAP_BY] : "slot";
    if (!*arguments->rest)
        return fail(BUGLE_EINVAL, "which program should run? (see bugle run --help)");
    if (strcmp(map_by, "slot") != 0 && strcmp(map_by, "node") != 0)
        return fail(BUGLE_EINVAL, "--map-by takes slot or node, not \"%s\"", map_by);
    if (flags[FLAG_DAEMONS] && flags[FLAG_INSTANCE])
        return fail(BUGLE_EINVAL, "--daemons starts a new instance, so leave out --instance");
    spec->name = flags[FLAG_NAME];
    spec->flags = (strcmp(map_by, "node") == 0 ? JOB_BY_NODE : 0U) |
                  (flags[FLAG_KEEP_GOING] ? JOB_KEEP_GOING : 0U);
    spec->program.arguments = (const char *const *)arguments->rest;
    spec->program.flags = (flags[FLAG_TAG_OUTPUT] ? PROGRAM_TAG_OUTPUT : 0U) |
                          (flags[FLAG_KEEP_GOING] ? PROGRAM_REPORT_FAILURES : 0U);
    return flag_number(arguments, FLAG_COUNT, 1, MAX_JOB_RANKS, &spec->size);
}

static int run_job(bugle_t *b, const struct job_spec *spec)
{
    struct outcome outcome;
    uint32_t job;
    int ended_by = 0;
    console_catch_signals();
    if (launch_job(b, spec, &job) < 0 || console_attend(b, job, &ended_by) < 0)
        return complain_of_error(EXIT_FAILURE);
    if (ended_by)
        return process_exit_status(W_EXITCODE(0, ended_by));
    if (launch_wait(b, job, -1, &outcome) < 0)
        return complain_of_error(EXIT_FAILURE);
    if (!outcome.wait_status)
        return EXIT_SUCCESS;
    return complain(process_exit_status(outcome.wait_status), "%s%s",
                    spec->flags & JOB_KEEP_GOING ? "the first failure was on " : "", outcome.text);
}

static int run_and_close(bugle_t *b, const struct job_spec *spec)
{
    int exit_status = run_job(b, spec);
    bugle_close(b);
    return exit_status;
}

static int run_privately(const struct arguments *arguments, struct hostlist *hosts,
                         const struct job_spec *spec)
{
    struct plan plan;
    struct instance instance;
    bugle_t *b;
    if (plan_make(&plan, arguments, hosts, NULL) < 0)
        return complain_of_error(EXIT_USAGE);
    bool started = instance_start(&instance, &plan);
    plan_clear(&plan);
    if (!started)
        return EXIT_FAILURE;
    int exit_status = open_as_tool(&b, instance.directory, ANSWER_MS) < 0
                          ? complain_of_error(EXIT_FAILURE)
                          : run_and_close(b, spec);
    instance_stop(&instance);
    return exit_status;
}

static int run_somewhere(const struct arguments *arguments, struct hostlist *hosts,
                         const struct job_spec *spec)
{
    bool is_named = flag_instance(arguments);
    if (arguments->flags[FLAG_DAEMONS] || (hosts->count && !is_named))
        return run_privately(arguments, hosts, spec);
    bugle_t *b;
    int error = connect_to_instance(arguments, false, ANSWER_MS, &b);
    if (error == BUGLE_ENODAEMON && !is_named)
        return run_privately(arguments, hosts, spec);
    return error ? complain_of_error(EXIT_FAILURE) : run_and_close(b, spec);
}

static int run(const struct arguments *arguments)
{
    struct hostlist hosts = {0};
    struct surroundings surroundings;
    struct job_spec spec = {.hosts = &hosts};
    if (read_spec(arguments, &spec) < 0 || program_inherit(&spec.program, &surroundings) < 0 ||
        flag_hosts(arguments, &hosts) < 0)
        return complain_of_error(EXIT_USAGE);
    int exit_status = run_somewhere(arguments, &hosts, &spec);
    hostlist_clear(&hosts);
    return exit_status;
}

const struct command run_command = {
    "run",
    "PROGRAM [ARG...]",
    "Run a parallel job",
    "It uses the instance named, among whose hosts --host then chooses. Otherwise it\n"
    "starts a private one on the hosts given. Without hosts, it uses your only\n"
    "background instance, or a private one here. It exits with the status of the\n"
    "first rank to fail, which ends the job.\n\n"
    "Example: bugle run -n 8 --host a,b ./solver input.dat\n",
    BOOT_FLAGS | FLAG_BIT(FLAG_COUNT) | FLAG_BIT(FLAG_MAP_BY) | FLAG_BIT(FLAG_NAME) |
        FLAG_BIT(FLAG_KEEP_GOING) | FLAG_BIT(FLAG_TAG_OUTPUT),
    run};
