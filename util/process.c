#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/error.h"

enum { SIGNALLED_STATUS_BASE = 128 };

static void arrange_descriptors(posix_spawn_file_actions_t *actions,
                                const struct process_spec *spec)
{
    const int sources[] = {spec->input, spec->output, spec->errors};
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (sources[fd] == TO_NOTHING)
            posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(actions, sources[fd], fd);
    posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
}

static void arrange_signals(posix_spawnattr_t *attributes, const struct process_spec *spec)
{
    sigset_t signals;
    sigemptyset(&signals);
    if (spec->blocked_signal)
        sigaddset(&signals, spec->blocked_signal);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                             (spec->own_session ? POSIX_SPAWN_SETSID : 0));
}

int process_start(const struct process_spec *spec, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    arrange_descriptors(&actions, spec);
    arrange_signals(&attributes, spec);
    int error =
        posix_spawnp(pid, spec->arguments[0], &actions, &attributes, (char *const *)spec->arguments,
                     spec->environment ? (char *const *)spec->environment : environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = error;
    if (error)
        return fail(error == ENOENT ? BUGLE_ENOTFOUND : BUGLE_ESYSTEM, "cannot run %s: %m",
                    spec->arguments[0]);
    return 0;
}

pid_t process_fork_tied(void)
{
    pid_t parent = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    return 0;
}

int process_sibling(const char *name, char path[PATH_MAX])
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - strlen(name) - 1);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        return fail(BUGLE_ESYSTEM, "cannot find %s: /proc/self/exe: %m", name);
    memcpy(slash + 1, name, strlen(name) + 1);
    return 0;
}

/* A needless SIGCONT can discard the SIGSTOP of a tracer that is attaching, which then waits for
 * ever. LeakSanitizer attaches to every process as it exits. */
void process_continue(pid_t child)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)child, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid)
        kill(child, SIGCONT);
}

int process_kill_children(bool (*spare)(pid_t pid, void *arg), void *arg)
{
    FILE *list = fopen("/proc/thread-self/children", "re");
    char *word = NULL;
    size_t capacity = 0;
    int count = 0;
    while (list && getdelim(&word, &capacity, ' ', list) > 0) {
        pid_t pid = (pid_t)strtol(word, NULL, 10);
        if (pid > 0 && !(spare && spare(pid, arg)) && kill(pid, SIGKILL) == 0)
            count++;
    }
    free(word);
    if (list)
        fclose(list);
    return count;
}

void process_allow_descriptors(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int process_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? SIGNALLED_STATUS_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}
