/* What a daemon knows of jobs: of those with ranks here from launch to end (job.c), and of others
 * for a few seconds after it has asked the root where they are (locate.c). */
#ifndef RML_NODE_JOB_H
#define RML_NODE_JOB_H

#include "rml/layout.h"
#include "rml/node/endpoint.h"

enum job_state {
    JOB_LOCATING,
    JOB_RUNNING,
    JOB_ENDED,
    JOB_FORGOTTEN, /* it ended too long ago for the root to say how */
    JOB_UNKNOWN
};

struct rank_exit {
    uint32_t rank;
    int wait_status;
};

struct job {
    struct table_entry entry;
    struct node *node;
    uint32_t number;
    enum job_state state;
    struct layout layout;
    uint32_t *daemons; /* in rising order; the shepherd of rank i is on the i-th */
    uint32_t daemon_count;
    struct rank_exit *failures; /* once it has ended, by rising rank */
    uint32_t failure_count;

    struct list parked, locating; /* the messages and outflows that wait for the root's answer */
    struct list cached;
    uint64_t expires_ms;

    /* Only if it has ranks here. */
    struct endpoint *ranks;                /* {job, BUGLE_ALL_RANKS}, whose members they are */
    struct endpoint *shepherd, *shepherds; /* NULL for a job of one that joined from outside */
    uint32_t running;                      /* ranks, and the shepherd */
    bool drained;
    bool *mourned; /* for each daemon: the ranks here have been told of its loss */
    bugle_name_t owner;
};

/* ---- locate.c. Each takes a job's number or that of its shepherds. ---- */

struct job *job_find(const struct node *node, uint32_t number);
/* Asks the root about a job that is not known. */
struct job *job_get(struct node *node, uint32_t number);
/* Returns the job, with the layout that the reader holds, and lets its waiters go on. */
struct job *job_learn(struct node *node, uint32_t number, enum job_state state,
                      struct reader *layout);
uint32_t job_size(const struct job *job, uint32_t number);
/* How a rank of a job that has ended did so, or else STATUS_UNKNOWN. `job` may be NULL. */
int job_exit_status(const struct job *job, bugle_name_t name);
void job_destroy(struct job *job);

/* Returns true, having parked the message, if the root must first say where the job is. */
bool jobs_await(struct node *node, uint32_t number, struct message *message);

enum { JOB_AWAITED = 1 };

/* Finds a name's daemon. Returns 0, JOB_AWAITED as jobs_await does, or fails. */
int jobs_locate(struct node *node, bugle_name_t name, struct message *message, uint32_t *daemon);
/* Returns true if a request about that name is this daemon's to answer. Otherwise it has been
 * parked, forwarded or refused. */
bool jobs_serve_here(struct node *node, bugle_name_t name, struct message *request);
void jobs_locate_outflow(struct node *node, struct outflow *flow);

/* Call it when the inbox is empty. */
void jobs_forget_unknown(struct node *node);
void jobs_tick(struct node *node);
void jobs_destroy(struct node *node);

message_handler jobs_take_located, jobs_take_ping;

/* ---- job.c ---- */

void job_end_rank(struct endpoint *rank, int wait_status);
/* Has the root tell the whole job that a rank has gone, and will miss that round of its fence. */
void job_report_absence(const struct job *job, uint32_t rank, uint64_t round, bool is_urgent);
/* Tells the root once nothing of the job is left to send from here. */
void job_review(struct job *job);
/* The last message of `sender`, which may be a shepherd, has been handled. */
void job_forget_shepherd(struct node *node, bugle_name_t sender);
/* Some daemon may have been lost. */
void job_tree_changed(struct job *job);
void job_drop_ranks(struct job *job);

message_handler job_take_launch, job_take_signal, job_take_end, job_take_assignment,
    job_take_rank_exited, job_take_ranks_ended;

#endif
