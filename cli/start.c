#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/instance.h"
#include "util/environment.h"
#include "util/memory.h"
#include "util/process.h"

/* A rank may start an instance of its own, whose command must not pass for that rank. */
static bool names_a_rank(const char *entry)
{
    static const char *const starts[] = {"BUGLE_DAEMON=", "BUGLE_TOKEN=",  "BUGLE_JOB=",
                                         "BUGLE_RANK=",   "BUGLE_SIZE=",   "BUGLE_LOCAL_",
                                         "BUGLE_HOST=",   "BUGLE_PARENT=", "PMI_"};
    return starts_with_any(entry, starts, COUNT_OF(starts));
}

/* Passes on the signals that were meant for it. Those from the terminal have reached it already. */
static int wait_for(pid_t command, const sigset_t *signals)
{
    int status;
    while (waitpid(command, &status, WNOHANG) == 0) {
        siginfo_t info;
        int signal = sigwaitinfo(signals, &info);
        if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL)
            kill(command, signal);
    }
    return process_exit_status(status);
}

/* It keeps this process's descriptors and ignored signals, as it would without Bugle around it. */
static _Noreturn void become_command(char **command, char **environment, const sigset_t *mask)
{
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvpe(command[0], command, environment);
    _exit(complain(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s: %s",
                   command[0], strerror(errno)));
}

static int run_inside(const struct plan *plan, const struct instance *instance, char **command)
{
    static const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    struct environment environment = environment_copy((const char *const *)environ);
    sigset_t signals, before;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    sigprocmask(SIG_BLOCK, &signals, &before);
    environment_remove(&environment, names_a_rank);
    environment_set(&environment, "BUGLE_INSTANCE=%s", plan->instance);
    environment_set(&environment, "BUGLE_DAEMON=%s", instance->directory);
    pid_t pid = process_fork_tied();
    if (pid == 0)
        become_command(command, environment.entries, &before);
    int exit_status =
        pid < 0 ? complain(EXIT_CANNOT_RUN, "cannot run %s: %s", *command, strerror(errno))
                : wait_for(pid, &signals);
    environment_clear(&environment);
    return exit_status;
}

static int start(struct plan *plan, char **command)
{
    struct instance instance;
    plan->background = !*command;
    if (!instance_start(&instance, plan))
        return EXIT_FAILURE;
    if (plan->background) {
        instance_detach(&instance);
        puts(plan->instance);
        return EXIT_SUCCESS;
    }
    int exit_status = run_inside(plan, &instance, command);
    instance_stop(&instance);
    return exit_status;
}

static int run(const struct arguments *arguments)
{
    struct hostlist hosts = {0};
    struct plan plan = {0};
    bool planned = flag_hosts(arguments, &hosts) == 0 &&
                   plan_make(&plan, arguments, &hosts, arguments->flags[FLAG_INSTANCE]) == 0;
    int exit_status = planned ? start(&plan, arguments->rest) : complain_of_error(EXIT_USAGE);
    plan_clear(&plan);
    hostlist_clear(&hosts);
    return exit_status;
}

const struct command start_command = {
    "start",
    "[-- COMMAND [ARG...]]",
    "Start an instance: a daemon on this host and on each one listed",
    "With a COMMAND, it runs that with BUGLE_INSTANCE set, then stops the instance\n"
    "and exits with the command's status. Without one, it prints the instance's name\n"
    "and leaves it in the background. Here --instance gives the new one its name.\n\n"
    "Example: bugle start --hostfile hosts -- ./workflow.sh\n",
    BOOT_FLAGS,
    run};
