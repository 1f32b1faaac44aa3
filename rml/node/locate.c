#include "rml/node/job.h"

#include "rml/node/outflow.h"
#include "util/error.h"

enum { CACHE_MS = 5000, RANK_EXIT_WIRE_BYTES = 8 };

struct job *job_find(const struct node *node, uint32_t number)
{
    return TABLE_FIND(&node->jobs, key_of(number & ~SHEPHERD_BIT), struct job);
}

static struct job *job_create(struct node *node, uint32_t number)
{
    struct job *job = NEW(struct job);
    *job = (struct job){.node = node, .number = number & ~SHEPHERD_BIT};
    list_init(&job->parked);
    list_init(&job->locating);
    table_insert(&node->jobs, &job->entry, key_of(job->number));
    return job;
}

void job_destroy(struct job *job)
{
    job_drop_ranks(job);
    messages_discard(&job->parked);
    LIST_EACH (flow, &job->locating, struct outflow, locating)
        list_remove(&flow->locating);
    list_remove(&job->cached);
    table_remove(&job->node->jobs, &job->entry);
    layout_clear(&job->layout);
    free(job->daemons);
    free(job->failures);
    free(job);
}

struct job *job_get(struct node *node, uint32_t number)
{
    struct job *job = job_find(node, number);
    if (job)
        return job;
    job = job_create(node, number);
    struct writer body = {0};
    write_u32(&body, job->number);
    message_send(node, ROOT_DAEMON, CONTROL_LOCATE, &body);
    return job;
}

struct job *job_learn(struct node *node, uint32_t number, enum job_state state,
                      struct reader *layout)
{
    struct job *job = job_find(node, number);
    if (!job)
        job = job_create(node, number);
    job->state = state;
    if (layout && !job->daemons) {
        read_layout(layout, &job->layout);
        job->daemons = must(layout_daemons(&job->layout, &job->daemon_count));
    }
    /* A number that is not in use soon may be, so that is remembered only for those who asked. */
    list_remove(&job->cached);
    list_append(state == JOB_UNKNOWN ? &node->unknown_jobs : &node->cached_jobs, &job->cached);
    job->expires_ms = node->now_ms + CACHE_MS;
    messages_replay(node, &job->parked);
    for (struct outflow *flow; (flow = LIST_TAKE(&job->locating, struct outflow, locating));)
        jobs_locate_outflow(node, flow);
    return job;
}

static int compare_ranks(const void *a, const void *b)
{
    uint32_t left = ((const struct rank_exit *)a)->rank,
             right = ((const struct rank_exit *)b)->rank;
    return (left > right) - (left < right);
}

static void read_failures(struct reader *body, struct job *job)
{
    job->failures = NEW_ARRAY(struct rank_exit, body->left / RANK_EXIT_WIRE_BYTES);
    for (; body->left >= RANK_EXIT_WIRE_BYTES && !body->failed; job->failure_count++) {
        job->failures[job->failure_count].rank = read_u32(body);
        job->failures[job->failure_count].wait_status = read_int(body);
    }
    qsort(job->failures, job->failure_count, sizeof *job->failures, compare_ranks);
}

void jobs_take_located(struct node *node, struct message *message UNUSED, struct reader *body)
{
    uint32_t number = read_u32(body), state = read_u32(body);
    struct job *job = job_find(node, number);
    body->failed |= state == JOB_LOCATING || state > JOB_UNKNOWN;
    if (body->failed || !job || job->state != JOB_LOCATING)
        return;
    job_learn(node, number, (enum job_state)state, state <= JOB_ENDED ? body : NULL);
    if (state == JOB_ENDED)
        read_failures(body, job);
}

int job_exit_status(const struct job *job, bugle_name_t name)
{
    if (!job || !job->failures || job->number != name.job)
        return STATUS_UNKNOWN;
    const struct rank_exit *failure = bsearch(&(struct rank_exit){name.rank, 0}, job->failures,
                                              job->failure_count, sizeof *failure, compare_ranks);
    return failure ? failure->wait_status : 0;
}

uint32_t job_size(const struct job *job, uint32_t number)
{
    return number & SHEPHERD_BIT ? job->daemon_count : job->layout.size;
}

bool jobs_await(struct node *node, uint32_t number, struct message *message)
{
    struct job *job = job_get(node, number);
    if (job->state == JOB_LOCATING)
        list_append(&job->parked, &message->place);
    return job->state == JOB_LOCATING;
}

static int check_running(const struct job *job)
{
    if (job->state == JOB_ENDED || job->state == JOB_FORGOTTEN)
        return fail(BUGLE_EPEERLOST, "job %u has ended", job->number);
    if (job->state == JOB_UNKNOWN)
        return fail(BUGLE_ENOTFOUND, "there is no job %u", job->number);
    return 0;
}

/* The name's job must have been located. */
static int find_daemon(const struct node *node, bugle_name_t name, uint32_t *daemon)
{
    if (name.job == DAEMON_JOB) {
        *daemon = name.rank;
        if (name.rank >= MAX(node->tree.size, node->config.daemon + 1))
            return fail(BUGLE_ENOTFOUND, "there is no daemon %u", name.rank);
    } else {
        const struct job *job = job_find(node, name.job);
        if (job->daemons && name.rank >= job_size(job, name.job))
            return fail(BUGLE_ENOTFOUND, "job %u has no rank %u", name.job, name.rank);
        int error = check_running(job);
        if (error || !job->daemons)
            return error;
        *daemon = name.job & SHEPHERD_BIT ? job->daemons[name.rank]
                                          : layout_daemon(&job->layout, name.rank);
    }
    if (tree_is_lost(&node->tree, *daemon))
        return fail(BUGLE_EPEERLOST, "daemon %u is lost", *daemon);
    return 0;
}

int jobs_locate(struct node *node, bugle_name_t name, struct message *message, uint32_t *daemon)
{
    if (name.job != DAEMON_JOB && jobs_await(node, name.job, message))
        return JOB_AWAITED;
    return find_daemon(node, name, daemon);
}

bool jobs_serve_here(struct node *node, bugle_name_t name, struct message *request)
{
    uint32_t daemon = NO_DAEMON;
    int error = jobs_locate(node, name, request, &daemon);
    if (error < 0)
        message_refuse(node, request, error);
    else if (!error && daemon != node->config.daemon)
        message_forward(node, request, daemon);
    return !error && daemon == node->config.daemon;
}

void jobs_take_ping(struct node *node, struct message *message, struct reader *body)
{
    bugle_name_t peer = read_name(body);
    if (body->failed || !jobs_serve_here(node, peer, message))
        return;
    const struct endpoint *endpoint = endpoint_find(node, peer);
    if (endpoint && !endpoint->ended)
        message_reply(node, message, NULL);
    else
        message_refuse(node, message,
                       fail(BUGLE_EPEERLOST, "rank %u of job %u, on %s, has ended", peer.rank,
                            peer.job, node->config.host));
}

void jobs_locate_outflow(struct node *node, struct outflow *flow)
{
    struct job *job = flow->to.job == DAEMON_JOB ? NULL : job_get(node, flow->to.job);
    uint32_t daemon = NO_DAEMON;
    if (job && job->state == JOB_LOCATING) {
        list_append(&job->locating, &flow->locating);
    } else if (job && is_broadcast(flow->to)) {
        int error = check_running(job);
        outflow_locate(flow, job->daemons, error ? 0 : job->daemon_count, error);
    } else {
        int error = find_daemon(node, flow->to, &daemon);
        outflow_locate(flow, &daemon, !error, error);
    }
}

void jobs_forget_unknown(struct node *node)
{
    for (struct job *job; (job = LIST_TAKE(&node->unknown_jobs, struct job, cached));)
        job_destroy(job);
}

void jobs_tick(struct node *node)
{
    LIST_EACH (job, &node->cached_jobs, struct job, cached) {
        if (job->expires_ms > node->now_ms)
            break;
        job_destroy(job);
    }
}

void jobs_destroy(struct node *node)
{
    TABLE_EACH (job, &node->jobs, struct job)
        job_destroy(job);
    table_clear(&node->jobs);
}
