#include "daemon/shepherds.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/keeper.h"
#include "util/environment.h"
#include "util/error.h"
#include "util/hex.h"
#include "util/list.h"
#include "util/process.h"

struct shepherd {
    struct list place;
    pid_t pid;
    uint32_t job;
};

struct shepherds {
    struct daemon *daemon;
    struct list all;
    struct event *child_ended;
};

static struct shepherd *find_by_pid(const struct shepherds *shepherds, pid_t pid)
{
    LIST_EACH (shepherd, &shepherds->all, struct shepherd, place)
        if (shepherd->pid == pid)
            return shepherd;
    return NULL;
}

static bool is_wanted(pid_t pid, void *arg)
{
    const struct shepherds *shepherds = arg;
    return pid == keeper_pid(shepherds->daemon->keeper) || find_by_pid(shepherds, pid);
}

static void forget(struct shepherd *shepherd)
{
    list_remove(&shepherd->place);
    free(shepherd);
}

static void on_child_ended(evutil_socket_t signal UNUSED, short what UNUSED, void *arg)
{
    struct shepherds *shepherds = arg;
    bool may_have_orphans = false;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        struct shepherd *shepherd = find_by_pid(shepherds, pid);
        may_have_orphans |= !shepherd || status != 0;
        if (shepherd) {
            node_shepherd_ended(shepherds->daemon->node, shepherd->job, status);
            forget(shepherd);
        }
    }
    if (may_have_orphans)
        process_kill_children(is_wanted, shepherds);
}

struct shepherds *shepherds_create(struct daemon *daemon)
{
    struct shepherds *shepherds = NEW(struct shepherds);
    shepherds->daemon = daemon;
    list_init(&shepherds->all);
    shepherds->child_ended = must(evsignal_new(daemon->base, SIGCHLD, on_child_ended, shepherds));
    event_add(shepherds->child_ended, NULL);
    /* Shepherds inherit these, and so do their ranks. */
    setenv("BUGLE_DAEMON", daemon->rundir.path, 1);
    setenv("BUGLE_INSTANCE", daemon->options.instance, 1);
    return shepherds;
}

void shepherds_destroy(struct shepherds *shepherds)
{
    LIST_EACH (shepherd, &shepherds->all, struct shepherd, place)
        free(shepherd);
    list_init(&shepherds->all);
    while (process_kill_children(is_wanted, shepherds) > 0)
        waitpid(-1, NULL, 0);
    event_free(shepherds->child_ended);
    free(shepherds);
}

int shepherd_start(void *host, bugle_name_t name, const uint8_t *token)
{
    struct daemon *daemon = host;
    char path[PATH_MAX], secret[2 * TOKEN_BYTES + 1];
    if (daemon->ending)
        return fail(BUGLE_ENODAEMON, "the daemon is stopping");
    int error = process_sibling("bugle-shepherd", path);
    if (error)
        return error;
    hex_encode(secret, token, TOKEN_BYTES);
    struct environment environment = environment_copy((const char *const *)environ);
    environment_set(&environment, "BUGLE_JOB=%u", name.job);
    environment_set(&environment, "BUGLE_RANK=%u", name.rank);
    environment_set(&environment, "BUGLE_TOKEN=%s", secret);
    struct shepherd *shepherd = NEW(struct shepherd);
    shepherd->job = name.job & ~SHEPHERD_BIT;
    list_append(&daemon->shepherds->all, &shepherd->place);
    error = process_start(&(struct process_spec){.arguments = (const char *[]){path, NULL},
                                                 .environment = environment_list(&environment),
                                                 .input = TO_NOTHING,
                                                 .output = TO_NOTHING,
                                                 .errors = keeper_log_fd(daemon->keeper),
                                                 .blocked_signal = SIGTERM},
                          &shepherd->pid);
    environment_clear(&environment);
    if (error)
        forget(shepherd);
    return error;
}

static void stop(const struct shepherd *shepherd)
{
    kill(shepherd->pid, SIGTERM);
    kill(shepherd->pid, SIGCONT);
}

void shepherd_stop(void *host, uint32_t job)
{
    const struct daemon *daemon = host;
    LIST_EACH (shepherd, &daemon->shepherds->all, struct shepherd, place)
        if (shepherd->job == job)
            stop(shepherd);
}

void shepherds_stop_all(struct shepherds *shepherds)
{
    LIST_EACH (shepherd, &shepherds->all, struct shepherd, place)
        stop(shepherd);
}

bool shepherds_remain(const struct shepherds *shepherds)
{
    return !list_is_empty(&shepherds->all);
}
