#include "libclient/spawn.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "libclient/engine.h"
#include "libclient/launch.h"

/* Output that cannot be written is lost, as a forked child's would be. */
void spawn_take_output(uint64_t tag, const uint8_t *bytes, size_t length)
{
    int fd = tag == TAG_OUTPUT ? STDOUT_FILENO : STDERR_FILENO;
    while (length) {
        ssize_t written = write(fd, bytes, length);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return;
        bytes += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
    }
}

static int check_spec(const bugle_spawn_t *spec, const uint32_t *job)
{
    if (!spec || !job || !spec->arguments || !spec->arguments[0])
        return fail(BUGLE_EINVAL, "a spawn needs a program, and a place for the job's number");
    if (spec->flags & ~(BUGLE_KEEP_GOING | BUGLE_MAP_BY_NODE | BUGLE_DISCARD_OUTPUT))
        return fail(BUGLE_EINVAL, "a spawn does not take the flags %#x", (unsigned)spec->flags);
    for (size_t i = 0; i < COUNT_OF(spec->reserved); i++)
        if (spec->reserved[i])
            return fail(BUGLE_EINVAL, "a spawn's reserved fields must be zero");
    return 0;
}

int bugle_spawn(bugle_t *b, const bugle_spawn_t *spec, uint32_t *job)
{
    struct hostlist hosts = {0};
    struct surroundings surroundings;
    struct job_spec launch = {.hosts = &hosts};
    int error = check_spec(spec, job);
    if (error || (error = program_inherit(&launch.program, &surroundings)) ||
        (spec->hosts && (error = hostlist_parse(&hosts, spec->hosts))))
        return error;
    launch.name = spec->name;
    launch.size = spec->size;
    launch.flags = (spec->flags & BUGLE_KEEP_GOING ? JOB_KEEP_GOING : 0U) |
                   (spec->flags & BUGLE_MAP_BY_NODE ? JOB_BY_NODE : 0U);
    launch.program.arguments = spec->arguments;
    launch.program.flags =
        PROGRAM_SPAWNED | (spec->flags & BUGLE_DISCARD_OUTPUT ? PROGRAM_QUIET : 0U);
    if (spec->environment)
        launch.program.environment = spec->environment;
    if (spec->directory)
        launch.program.directory = spec->directory;
    error = launch_job(b, &launch, job);
    hostlist_clear(&hosts);
    return error;
}

int bugle_parent(bugle_t *b, bugle_name_t *parent)
{
    const char *text = getenv("BUGLE_PARENT");
    char *end = NULL;
    if (!b || !parent)
        return fail(BUGLE_EINVAL, "the handle or the place for the name is NULL");
    unsigned long job = text ? strtoul(text, &end, 10) : DAEMON_JOB;
    if (job == DAEMON_JOB || *end != '.')
        return fail(BUGLE_ENOTFOUND, "no program spawned this job");
    *parent = (bugle_name_t){(uint32_t)job, (uint32_t)strtoul(end + 1, NULL, 10)};
    return 0;
}

int bugle_kill(bugle_t *b, bugle_name_t target, int signal)
{
    if (signal < 1 || signal >= NSIG)
        return fail(BUGLE_EINVAL, "%d is not a signal", signal);
    return launch_signal(b, target, signal);
}

/* No message ever matches, since the library takes them all. The receive ends with the shepherds.
 */
static int await_output(bugle_t *b, uint32_t job, int timeout_ms)
{
    bugle_match_t shepherds = {{job | SHEPHERD_BIT, BUGLE_ANY_RANK}, 0, 0};
    int error = bugle_rml_recv(b, shepherds, NULL, 0, 0, timeout_ms, NULL);
    return error == BUGLE_EPEERLOST ? 0 : error;
}

int bugle_wait(bugle_t *b, uint32_t job, int timeout_ms, int *wait_status)
{
    struct outcome outcome;
    uint64_t deadline_ns = deadline_after(timeout_ms);
    int error = launch_wait(b, job, timeout_ms, &outcome);
    if (!error && outcome.is_own)
        error = await_output(b, job, timeout_until(deadline_ns));
    if (error == BUGLE_ETIMEDOUT)
        return fail(error, "job %u is still running", job);
    if (!error && outcome.wait_status)
        error_describe("%s", outcome.text);
    if (!error && wait_status)
        *wait_status = outcome.wait_status;
    return error;
}
