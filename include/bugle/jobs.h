/* Starting jobs, and learning of what happens to jobs and hosts. <bugle/bugle.h> includes this. */
#ifndef BUGLE_JOBS_H
#define BUGLE_JOBS_H

#include <bugle/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Spawning ---- */

enum {
    BUGLE_KEEP_GOING = 1,    /* a rank's failure does not end the others */
    BUGLE_MAP_BY_NODE = 2,   /* deal the ranks round the hosts, rather than fill each in turn */
    BUGLE_DISCARD_OUTPUT = 4 /* rather than write it to this process's own output and errors */
};

/* Zero it first. Only `arguments` is needed. */
typedef struct {
    const char *const *arguments;   /* the program, its arguments, and NULL */
    const char *const *environment; /* by default this process's */
    const char *directory;          /* likewise */
    const char *name;               /* for bugle_job_find */
    const char *hosts;              /* among the instance's, as for --host; by default all */
    uint32_t size;                  /* by default one rank a slot */
    int flags;
    uint64_t reserved[4];
} bugle_spawn_t;

/* Starts a job, which ends when this process does. It returns before the ranks run, so one that
 * cannot be started shows as an exit with status 127 or 126. They have no input. Their output is
 * written while this process is inside any Bugle call that waits, and holds them up otherwise. */
int bugle_spawn(bugle_t *b, const bugle_spawn_t *spec, uint32_t *job);

/* The process that spawned the caller's job. Fails with BUGLE_ENOTFOUND if bugle run did, or
 * nobody. */
int bugle_parent(bugle_t *b, bugle_name_t *parent);

/* Signals a rank of any job, with its process group, or every rank with {job, BUGLE_ALL_RANKS}. */
int bugle_kill(bugle_t *b, bugle_name_t target, int signal);

/* Waits until a job's processes are gone and, if the caller spawned it, its output is written.
 * `*wait_status`, for the macros of <sys/wait.h>, is that of the first rank to fail, or 0; if it is
 * not 0, bugle_last_error names the rank and its host. Losing a host counts as exit status 1.
 * The root keeps a few hundred bytes for each job until its spawner has waited for it, or ends. */
int bugle_wait(bugle_t *b, uint32_t job, int timeout_ms, int *wait_status);

/* ---- Events ---- */

typedef enum {
    /* `name` has ended, with `wait_status`. Every message of its has been matched or is waiting,
     * and the callbacks of those that were matched have run. */
    BUGLE_RANK_EXITED = 1,
    /* `name` is {0, daemon}, and `host` is set. */
    BUGLE_HOST_JOINED,
    BUGLE_HOST_LOST,
    BUGLE_HOST_LEFT, /* in good order, by bugle drain */
    /* `name` ended before it was handed all that this process had sent it. */
    BUGLE_UNDELIVERED,
    /* The last call for every watch. `error` is 0 if the job has no rank left. */
    BUGLE_WATCH_ENDED
} bugle_event_kind_t;

/* The wait status of a rank whose host was lost, or that no shepherd started. */
#define BUGLE_STATUS_UNKNOWN (-1)

/* It is lent until the callback returns. Fields may be added at its end. */
typedef struct {
    bugle_event_kind_t kind;
    bugle_name_t name;
    int wait_status;
    int error;
    const char *host;
} bugle_event_t;

/* It runs where and as a receive's callback does. */
typedef void bugle_event_cb(const bugle_event_t *event, void *arg);

/* Reports the exit of each rank of a job but the caller, once, whether that is past or to come. Of
 * jobs that have ended, the last 1,024 are remembered; an older one gives BUGLE_EPEERLOST. */
int bugle_watch_job(bugle_t *b, uint32_t job, bugle_event_cb *callback, void *arg);

/* Reports, from now on, hosts that come and go, and messages that were never delivered. */
int bugle_watch_instance(bugle_t *b, bugle_event_cb *callback, void *arg);

/* Ends, with BUGLE_ECANCELED, the watches made through `b` with this callback and argument. */
int bugle_unwatch(bugle_t *b, bugle_event_cb *callback, void *arg);

#ifdef __cplusplus
}
#endif

#endif
