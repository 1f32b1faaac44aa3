#include "daemon/shepherd/ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/shepherd/input.h"
#include "daemon/shepherd/output.h"
#include "daemon/shepherd/wireup.h"
#include "libclient/request.h"
#include "util/environment.h"
#include "util/hex.h"
#include "util/process.h"

enum { READ_END = 0, WRITE_END = 1 };

/* ---- Reporting ---- */

static void report(struct shepherd *shepherd, struct rank *rank, int wait_status, const char *text)
{
    struct writer body = {0};
    if (rank->reported)
        return;
    rank->reported = true;
    shepherd->unreported--;
    if (wait_status && shepherd->program_flags & PROGRAM_REPORT_FAILURES && !shepherd->ending)
        output_complain(shepherd->output, text);
    write_u32(&body, rank->number);
    write_int(&body, wait_status);
    write_string(&body, text);
    request_tell(shepherd->bugle, OWN_DAEMON, REQUEST_RANK_EXITED, &body);
}

static void report_exit(struct shepherd *shepherd, struct rank *rank, int status)
{
    const char *cause = shepherd->ending ? " because its job or daemon was stopped" : "";
    char *text = WIFSIGNALED(status)
                     ? text_format("rank %u was killed by signal %d (%s)%s", rank->number,
                                   WTERMSIG(status), strsignal(WTERMSIG(status)), cause)
                     : text_format("rank %u exited with status %d%s", rank->number,
                                   WEXITSTATUS(status), cause);
    report(shepherd, rank, status, text);
    free(text);
}

static void report_failure(struct shepherd *shepherd, struct rank *rank, int exit_status,
                           const char *what)
{
    char *text = text_format("rank %u %s", rank->number, what);
    report(shepherd, rank, W_EXITCODE(exit_status, 0), text);
    free(text);
}

void ranks_abort(struct shepherd *shepherd, uint32_t index, int exit_status, const char *what)
{
    if (shepherd->ending)
        return;
    report_failure(shepherd, &shepherd->ranks[index], exit_status, what);
    launch_signal(shepherd->bugle, all_ranks(shepherd->job), SIGNAL_END);
}

void ranks_abandon(struct shepherd *shepherd, int signal)
{
    for (struct rank *rank = shepherd->ranks; rank < shepherd->ranks + shepherd->rank_count; rank++)
        if (!rank->pid && !rank->reported)
            report_exit(shepherd, rank, W_EXITCODE(0, signal));
}

void ranks_reap(struct shepherd *shepherd)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        for (uint32_t i = 0; i < shepherd->rank_count; i++)
            if (shepherd->ranks[i].pid == pid) {
                shepherd->ranks[i].pid = 0;
                wireup_drain(shepherd->wireup, i);
                report_exit(shepherd, &shepherd->ranks[i], status);
                wireup_rank_ended(shepherd->wireup, i);
            }
}

void ranks_signal(const struct shepherd *shepherd, uint32_t number, int signal)
{
    for (const struct rank *rank = shepherd->ranks; rank < shepherd->ranks + shepherd->rank_count;
         rank++)
        if (rank->pid && (number == BUGLE_ALL_RANKS || number == rank->number) &&
            kill(-rank->pid, signal) < 0)
            kill(rank->pid, signal);
}

void descendants_kill(void)
{
    while (waitpid(-1, NULL, WNOHANG) >= 0 && process_kill_children(NULL, NULL) > 0)
        waitpid(-1, NULL, 0);
}

/* ---- The environment ---- */

static bool belongs_to_host(const char *entry)
{
    static const char *const starts[] = {"HOSTNAME=",    "HOST=",
                                         "TMPDIR=",      "DISPLAY=",
                                         "XAUTHORITY=",  "SSH_",
                                         "XDG_SESSION_", "XDG_RUNTIME_DIR=",
                                         "KRB5CCNAME=",  "DBUS_SESSION_BUS_ADDRESS="};
    return starts_with_any(entry, starts, COUNT_OF(starts));
}

static bool belongs_to_outer_job(const char *entry)
{
    static const char *const starts[] = {
        "BUGLE_PARENT=", "PMI_PORT=", "PMI_ID=", "PMI_JOBID=", "PMI_SPAWNED="};
    return starts_with_any(entry, starts, COUNT_OF(starts));
}

static struct environment job_environment(const struct shepherd *shepherd,
                                          const struct program *program)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    struct environment environment = environment_copy(program->environment);
    if (strcmp(host, program->owner_host) != 0) {
        environment_remove(&environment, belongs_to_host);
        for (char **entry = environ; *entry; entry++)
            if (belongs_to_host(*entry))
                environment_set(&environment, "%s", *entry);
    }
    environment_remove(&environment, belongs_to_outer_job);
    if (program->flags & PROGRAM_SPAWNED)
        environment_set(&environment, "BUGLE_PARENT=%u.%u", shepherd->owner.job,
                        shepherd->owner.rank);
    environment_set(&environment, "BUGLE_INSTANCE=%s", getenv("BUGLE_INSTANCE"));
    environment_set(&environment, "BUGLE_DAEMON=%s", getenv("BUGLE_DAEMON"));
    environment_set(&environment, "BUGLE_HOST=%s", shepherd->host);
    environment_set(&environment, "BUGLE_JOB=%u", shepherd->job);
    environment_set(&environment, "BUGLE_SIZE=%u", shepherd->layout.size);
    environment_set(&environment, "PMI_SIZE=%u", shepherd->layout.size);
    environment_set(&environment, "MPI_LOCALNRANKS=%u", shepherd->rank_count);
    environment_set(&environment, "BUGLE_LOCAL_SIZE=%u", shepherd->rank_count);
    return environment;
}

static void add_rank(struct environment *environment, const struct rank *rank, uint32_t local_rank)
{
    char token[2 * PORT_TOKEN_BYTES + 1];
    hex_encode(token, rank->token, PORT_TOKEN_BYTES);
    environment_set(environment, "BUGLE_RANK=%u", rank->number);
    environment_set(environment, "BUGLE_LOCAL_RANK=%u", local_rank);
    environment_set(environment, "BUGLE_TOKEN=%s", token);
    environment_set(environment, "PMI_RANK=%u", rank->number);
    environment_set(environment, "MPI_LOCALRANKID=%u", local_rank);
}

/* ---- Starting ---- */

enum { INPUT_PIPE, OUTPUT_PIPE, ERROR_PIPE, EXEC_PIPE, PMI_SOCKET, PIPES };

/* posix_spawn cannot ask for the parent's death to be signalled, or set a limit. */
static _Noreturn void become_rank(const struct program *program, char **environment,
                                  int pipes[PIPES][2])
{
    struct rlimit limit;
    sigset_t none;
    setpgid(0, 0);
    dup2(pipes[INPUT_PIPE][READ_END], STDIN_FILENO);
    dup2(pipes[OUTPUT_PIPE][WRITE_END], STDOUT_FILENO);
    dup2(pipes[ERROR_PIPE][WRITE_END], STDERR_FILENO);
    fcntl(pipes[PMI_SOCKET][WRITE_END], F_SETFD, 0);
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MIN(program->descriptor_limit, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
    umask(program->umask);
    signal(SIGPIPE, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = environment; /* whose PATH execvp then searches */
    execvp(program->arguments[0], (char *const *)program->arguments);
    int cause = errno;
    _exit(write(pipes[EXEC_PIPE][WRITE_END], &cause, sizeof cause) < 0 ? EXIT_FAILURE
                                                                       : EXIT_CANNOT_RUN);
}

static int take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static void close_pipes(int pipes[PIPES][2])
{
    for (int i = 0; i < PIPES * 2; i++)
        if (pipes[i / 2][i % 2] >= 0)
            close(take(&pipes[i / 2][i % 2]));
}

/* Returns 0, or the exit status to report with the reason in bugle_last_error. */
static int start_with(struct shepherd *shepherd, struct rank *rank, const struct program *program,
                      struct environment *environment, int pipes[PIPES][2])
{
    int cause = 0;
    /* A rank with no input keeps the shepherd's own, which is /dev/null. */
    bool has_input = rank->number == 0 && !(program->flags & PROGRAM_SPAWNED);
    for (int i = has_input ? INPUT_PIPE : OUTPUT_PIPE; i < PIPES; i++)
        if ((i == PMI_SOCKET ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pipes[i])
                             : pipe2(pipes[i], O_CLOEXEC)) < 0)
            return fail(EXIT_FAILURE, "cannot start: %m (%u ranks need a ulimit -Hn of %u)",
                        shepherd->rank_count, 3 * shepherd->rank_count + 32);
    environment_set(environment, "PMI_FD=%d", pipes[PMI_SOCKET][WRITE_END]);
    pid_t pid = process_fork_tied();
    if (pid < 0)
        return fail(EXIT_FAILURE, "cannot start: %m (see ulimit -u)");
    if (pid == 0)
        become_rank(program, environment->entries, pipes);
    close(take(&pipes[EXEC_PIPE][WRITE_END]));
    if (read(pipes[EXEC_PIPE][READ_END], &cause, sizeof cause) > 0) {
        errno = cause;
        return fail(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s: %m",
                    program->arguments[0]);
    }
    rank->pid = pid;
    wireup_add(shepherd->wireup, (uint32_t)(rank - shepherd->ranks),
               take(&pipes[PMI_SOCKET][READ_END]));
    if (has_input)
        shepherd->input = input_create(shepherd, take(&pipes[INPUT_PIPE][WRITE_END]));
    output_add(shepherd->output, take(&pipes[OUTPUT_PIPE][READ_END]), TAG_OUTPUT, rank->number);
    output_add(shepherd->output, take(&pipes[ERROR_PIPE][READ_END]), TAG_ERRORS, rank->number);
    return 0;
}

void ranks_start(struct shepherd *shepherd, const struct program *program)
{
    struct environment environment = job_environment(shepherd, program);
    for (uint32_t i = 0; i < shepherd->rank_count; i++) {
        struct rank *rank = &shepherd->ranks[i];
        int pipes[PIPES][2];
        memset(pipes, -1, sizeof pipes);
        add_rank(&environment, rank, i);
        int failure = chdir(program->directory) < 0
                          ? fail(EXIT_FAILURE, "cannot enter %s: %m (is it mounted there?)",
                                 program->directory)
                          : start_with(shepherd, rank, program, &environment, pipes);
        close_pipes(pipes);
        if (failure) {
            report_failure(shepherd, rank, failure, bugle_last_error());
            wireup_rank_ended(shepherd->wireup, i);
        }
    }
    environment_clear(&environment);
}
