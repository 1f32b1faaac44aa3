#include "daemon/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include "util/error.h"

/* Shepherds write to the log too, and none of their lines may pass for this one. */
#define DETACH_LINE "\004\n"

enum { LINES_PER_SECOND = 20, FAREWELL_MS = 1000 };

struct keeper {
    pid_t pid;
    int log;   /* the pipe that it reads */
    int alive; /* one that closes when it exits */
};

static void silence(int first, int last)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = first; fd <= last; fd++)
        dup2(null, fd);
    close(null);
}

static bool is_flood(void)
{
    static uint64_t second;
    static unsigned lines;
    uint64_t now = clock_ns() / NS_PER_S;
    lines = now == second ? lines + 1 : 1;
    second = now;
    return lines > LINES_PER_SECOND;
}

static _Noreturn void keep(const struct daemon *daemon)
{
    char line[ERROR_TEXT_BYTES];
    bool detached = false;
    int directory = open(daemon->rundir.path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    prctl(PR_SET_NAME, "bugle-keeper");
    while (fgets(line, sizeof line, stdin)) {
        if (strcmp(line, DETACH_LINE) == 0) {
            detached = true;
            silence(STDERR_FILENO, STDERR_FILENO);
        } else if (is_flood()) {
            continue;
        } else if (detached) {
            syslog(LOG_USER | LOG_WARNING, "%s: %s", daemon->options.instance, line);
        } else {
            dprintf(STDERR_FILENO, "bugled: %s: %s", daemon->options.host, line);
        }
    }
    /* The kernel may close a killed daemon's pipe well before it frees its lock. */
    flock(directory, LOCK_SH);
    rundir_sweep(daemon->rundir.path);
    _exit(EXIT_SUCCESS);
}

int keeper_start(struct daemon *daemon)
{
    int log[2], alive[2];
    pid_t pid = pipe2(log, O_CLOEXEC) < 0 || pipe2(alive, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid < 0)
        return fail(BUGLE_ESYSTEM, "cannot start a process: %m");
    if (pid == 0) {
        /* What ends the daemon must not end its keeper first. */
        signal(SIGTERM, SIG_IGN);
        signal(SIGINT, SIG_IGN);
        signal(SIGHUP, SIG_IGN);
        dup2(log[0], STDIN_FILENO);
        dup2(alive[1], STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
        keep(daemon);
    }
    close(log[0]);
    close(alive[1]);
    fcntl(log[1], F_SETFL, O_NONBLOCK);
    daemon->keeper = NEW(struct keeper);
    *daemon->keeper = (struct keeper){pid, log[1], alive[0]};
    return 0;
}

void keeper_stop(struct keeper *keeper)
{
    if (!keeper)
        return;
    close(keeper->log);
    if (poll(&(struct pollfd){keeper->alive, POLLIN, 0}, 1, FAREWELL_MS) == 0)
        kill(keeper->pid, SIGKILL);
    waitpid(keeper->pid, NULL, 0);
    close(keeper->alive);
    free(keeper);
}

pid_t keeper_pid(const struct keeper *keeper)
{
    return keeper->pid;
}

int keeper_log_fd(const struct keeper *keeper)
{
    return keeper->log;
}

void keeper_log(struct keeper *keeper, const char *format, ...)
{
    char line[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    dprintf(keeper->log, "%s\n", line);
}

void keeper_detach(struct keeper *keeper)
{
    dprintf(keeper->log, DETACH_LINE);
    silence(STDIN_FILENO, STDERR_FILENO);
}
