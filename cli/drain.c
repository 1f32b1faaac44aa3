#include <poll.h>
#include <stdlib.h>

#include "cli/command.h"
#include "libclient/request.h"

enum {
    ANSWER_MS = 30 * MS_PER_S,
    ASK_AGAIN_MS = 100,
    REMINDER_MS = 10 * MS_PER_S,
    TIMEOUT_MAX_S = 1000000
};

/* Leaves in `job` one that still keeps the host, or 0 if the host has left. */
static int ask(bugle_t *b, const char *host, uint32_t *job)
{
    struct writer body = {0}, result = {0};
    write_string(&body, host);
    int error = request_call(b, ROOT_DAEMON, REQUEST_DRAIN, &body, REQUEST_TIMEOUT_MS, &result);
    struct reader reply = reader_of(result.bytes, result.length);
    *job = read_u32(&reply);
    writer_free(&result);
    return error;
}

static int drain(bugle_t *b, const struct hostlist *hosts, uint64_t deadline_ns)
{
    for (uint64_t remind_ns = deadline_after(MS_PER_S);; poll(NULL, 0, ASK_AGAIN_MS)) {
        size_t busy = 0;
        for (size_t i = 0; i < hosts->count; i++) {
            uint32_t job;
            if (ask(b, hosts->hosts[i].name, &job) < 0)
                return complain_of_error(EXIT_FAILURE);
            if (job && !busy++)
                error_describe("%s takes no new jobs, and will leave when job %u has ended",
                               hosts->hosts[i].name, job);
        }
        if (!busy)
            return EXIT_SUCCESS;
        if (clock_ns() >= deadline_ns)
            return complain_of_error(EXIT_FAILURE);
        if (clock_ns() >= remind_ns) {
            complain_of_error(EXIT_SUCCESS);
            remind_ns = deadline_after(REMINDER_MS);
        }
    }
}

static int read_hosts(const struct arguments *arguments, struct hostlist *hosts)
{
    int error = flag_hosts(arguments, hosts);
    if (!error && *arguments->rest && (hosts->count || arguments->rest[1]))
        return fail(BUGLE_EINVAL, "give the hosts as one list, such as a,b");
    if (!error && *arguments->rest)
        error = hostlist_parse(hosts, *arguments->rest);
    return error || hosts->count ? error : fail(BUGLE_EINVAL, "which hosts should leave?");
}

static int run(const struct arguments *arguments)
{
    struct hostlist hosts = {0};
    uint32_t timeout_s = 0;
    bugle_t *b = NULL;
    int exit_status;
    if (flag_number(arguments, FLAG_TIMEOUT, 1, TIMEOUT_MAX_S, &timeout_s) < 0 ||
        read_hosts(arguments, &hosts) < 0)
        exit_status = complain_of_error(EXIT_USAGE);
    else if (connect_to_instance(arguments, false, ANSWER_MS, &b) < 0)
        exit_status = complain_of_error(EXIT_FAILURE);
    else
        exit_status = drain(b, &hosts, deadline_after(timeout_s ? (int)timeout_s * MS_PER_S : -1));
    if (b)
        bugle_close(b);
    hostlist_clear(&hosts);
    return exit_status;
}

const struct command drain_command = {
    "drain",
    "[HOSTS]",
    "Let hosts leave an instance once their jobs have ended",
    "They get no new jobs from now on, even if the wait is cut short. Draining a host\n"
    "that is lost takes it off the list. Run it on a host that stays.\n\n"
    "Example: bugle drain node17,node18\n",
    HOST_FLAGS | FLAG_BIT(FLAG_TIMEOUT),
    run};
