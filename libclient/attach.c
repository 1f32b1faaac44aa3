#include "libclient/attach.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "oob/boot.h"
#include "oob/rundir.h"
#include "rml/record.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/hex.h"
#include "util/process.h"
#include "util/settings.h"

enum { GREETING_MS = 30 * MS_PER_S, FAREWELL_MS = 10 * MS_PER_S };

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int greet(struct attachment *attachment, const char *directory,
                 const struct greeting *greeting, int timeout_ms)
{
    int socket = rundir_connect(directory);
    attachment->port = (struct port){.socket = MAX(socket, -1)};
    attachment->lifeline = -1;
    int error = socket < 0
                    ? socket
                    : port_greet(&attachment->port, greeting, &attachment->welcome, timeout_ms);
    if (error)
        port_close(&attachment->port);
    return error;
}

int attach_to(struct attachment *attachment, const char *directory, int timeout_ms)
{
    return greet(attachment, directory, &(struct greeting){.version = PROTOCOL_VERSION},
                 timeout_ms);
}

static int attach_as_rank(struct attachment *attachment)
{
    struct greeting greeting = {.version = PROTOCOL_VERSION};
    const char *directory = variable("BUGLE_DAEMON"), *token = variable("BUGLE_TOKEN");
    const char *job = variable("BUGLE_JOB"), *rank = variable("BUGLE_RANK");
    if (!directory || !job || !rank || !token ||
        !hex_decode(greeting.token, PORT_TOKEN_BYTES, token))
        return fail(BUGLE_EINVAL,
                    "a rank needs BUGLE_DAEMON, BUGLE_JOB, BUGLE_RANK and BUGLE_TOKEN "
                    "as bugle run set them, and only some have reached this one");
    int error = number_parse(job, "BUGLE_JOB", 1, UINT32_MAX, &greeting.name.job);
    if (!error)
        error = number_parse(rank, "BUGLE_RANK", 0, UINT32_MAX, &greeting.name.rank);
    return error ? error : greet(attachment, directory, &greeting, GREETING_MS);
}

/* The variable which shows that this is one of several ranks of another launcher, or NULL. */
static const char *sign_of_other_launcher(void)
{
    /* SLURM_NTASKS is no sign, since a batch script has it too. */
    static const char *const sizes[] = {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"};
    static const char *const ranks[] = {"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK",
                                        "SLURM_PROCID"};
    bool size_is_known = false;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *size = variable(sizes[i]);
        if (size && strcmp(size, "1") != 0)
            return sizes[i];
        size_is_known |= size != NULL;
    }
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        const char *rank = variable(ranks[i]);
        if (rank && strcmp(rank, "0") != 0)
            return ranks[i];
    }
    /* PMIx does not put the size in the environment, and the other ranks are refused. */
    return !size_is_known && variable("PMIX_RANK") ? "PMIX_RANK" : NULL;
}

/* Reads until a newline or the end, as far as there is room. Returns how much it has read. */
static size_t read_line(int fd, char *line, size_t room, int timeout_ms)
{
    uint64_t deadline_ns = deadline_after(timeout_ms);
    size_t length = 0;
    while (length < room - 1 && !memchr(line, '\n', length)) {
        int ready = poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_until(deadline_ns));
        ssize_t more = ready > 0 ? recv(fd, line + length, room - 1 - length, MSG_DONTWAIT) : ready;
        if (more == 0 || (more < 0 && errno != EINTR))
            break;
        length += (size_t)MAX(more, 0);
    }
    line[length] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return length;
}

void lifeline_cut(int lifeline)
{
    char line[ERROR_TEXT_BYTES] = "";
    shutdown(lifeline, SHUT_WR);
    while (read_line(lifeline, line, sizeof line, FAREWELL_MS) > 0)
        ;
    close(lifeline);
}

/* The daemon leaves at once for a parent of its own, so the program never has to reap it. */
static int start_daemon(int *lifeline)
{
    char path[PATH_MAX], instance[INSTANCE_NAME_MAX_BYTES + 1];
    const char *directory = secure_getenv("BUGLE_BINDIR");
    int ends[2];
    pid_t pid;
    snprintf(path, sizeof path, "%s/bugled", directory && *directory ? directory : BINDIR);
    instance_invent_name(instance);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(BUGLE_ESYSTEM, "cannot start a private daemon: %m");
    const char *arguments[] = {path, "--instance", instance, "--orphan", NULL};
    int error = process_start(
        &(struct process_spec){arguments, NULL, ends[1], ends[1], TO_NOTHING, .own_session = true},
        &pid);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return fail(BUGLE_ENODAEMON, "%s (BUGLE_BINDIR can say where bugled is)",
                    bugle_last_error());
    }
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        ;
    *lifeline = ends[0];
    return 0;
}

static int attach_to_private(struct attachment *attachment)
{
    char line[PATH_MAX + ERROR_TEXT_BYTES] = "";
    const char *detail;
    int lifeline = -1, error = start_daemon(&lifeline);
    if (error)
        return error;
    read_line(lifeline, line, sizeof line, GREETING_MS);
    if (boot_parse(line, &detail) == BOOT_READY)
        error = attach_to(attachment, detail, GREETING_MS);
    else
        error = fail(BUGLE_ENODAEMON, "a private daemon did not start: %s",
                     *detail ? detail : "it said nothing");
    if (error)
        lifeline_cut(lifeline);
    else
        attachment->lifeline = lifeline;
    return error;
}

int attach_by_environment(struct attachment *attachment, bool may_start)
{
    char directory[PATH_MAX];
    if (variable("BUGLE_RANK") || variable("BUGLE_TOKEN"))
        return attach_as_rank(attachment);
    const char *sign = may_start ? sign_of_other_launcher() : NULL;
    if (sign)
        return fail(BUGLE_ELAUNCHER,
                    "%s=%s shows that another launcher started this process as one of several "
                    "ranks, which Bugle could not join into one job: start them with bugle run",
                    sign, variable(sign));
    const char *instance = variable("BUGLE_INSTANCE");
    int error = rundir_choose(instance, !may_start, directory);
    if (!error)
        error = attach_to(attachment, directory, GREETING_MS);
    return error == BUGLE_ENODAEMON && may_start && !instance ? attach_to_private(attachment)
                                                              : error;
}
