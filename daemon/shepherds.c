#include "daemon/shepherds.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/keeper.h"
#include "util/environment.h"
#include "util/error.h"
#include "util/hex.h"
#include "util/process.h"
#include "util/table.h"

struct shepherd {
    struct table_entry entry; /* by pid */
    pid_t pid;
    uint32_t job;
};

struct shepherds {
    struct daemon *daemon;
    struct table all;
    struct event *child_ended;
};

static struct table_key key_of(pid_t pid)
{
    return (struct table_key){0, (uint64_t)pid};
}

static struct shepherd *find_by_pid(const struct shepherds *shepherds, pid_t pid)
{
    return TABLE_FIND(&shepherds->all, key_of(pid), struct shepherd);
}

static bool is_wanted(pid_t pid, void *arg)
{
    const struct shepherds *shepherds = arg;
    return pid == keeper_pid(shepherds->daemon->keeper) || find_by_pid(shepherds, pid);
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
            table_remove(&shepherds->all, &shepherd->entry);
            free(shepherd);
        }
    }
    if (may_have_orphans)
        process_kill_children(is_wanted, shepherds);
}

struct shepherds *shepherds_create(struct daemon *daemon)
{
    struct shepherds *shepherds = NEW(struct shepherds);
    shepherds->daemon = daemon;
    shepherds->child_ended = must(evsignal_new(daemon->base, SIGCHLD, on_child_ended, shepherds));
    event_add(shepherds->child_ended, NULL);
    /* Shepherds inherit these, and so do their ranks. */
    setenv("BUGLE_DAEMON", daemon->rundir.path, 1);
    setenv("BUGLE_INSTANCE", daemon->options.instance, 1);
    return shepherds;
}

void shepherds_destroy(struct shepherds *shepherds)
{
    TABLE_EACH (shepherd, &shepherds->all, struct shepherd)
        free(shepherd);
    table_clear(&shepherds->all);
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
    error = process_start(&(struct process_spec){.arguments = (const char *[]){path, NULL},
                                                 .environment = environment_list(&environment),
                                                 .input = TO_NOTHING,
                                                 .output = TO_NOTHING,
                                                 .errors = keeper_log_fd(daemon->keeper),
                                                 .blocked_signal = SIGTERM},
                          &shepherd->pid);
    environment_clear(&environment);
    if (error)
        free(shepherd);
    else
        table_insert(&daemon->shepherds->all, &shepherd->entry, key_of(shepherd->pid));
    return error;
}

static void stop(const struct shepherd *shepherd)
{
    kill(shepherd->pid, SIGTERM);
    process_continue(shepherd->pid);
}

void shepherd_stop(void *host, uint32_t job)
{
    const struct daemon *daemon = host;
    TABLE_EACH (shepherd, &daemon->shepherds->all, struct shepherd)
        if (shepherd->job == job)
            stop(shepherd);
}

void shepherds_stop_all(struct shepherds *shepherds)
{
    TABLE_EACH (shepherd, &shepherds->all, struct shepherd)
        stop(shepherd);
}

bool shepherds_remain(const struct shepherds *shepherds)
{
    return shepherds->all.count > 0;
}
