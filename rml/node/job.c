#include "rml/node/job.h"

#include <signal.h>
#include <sys/wait.h>

#include "rml/node/exits.h"
#include "rml/node/fence.h"
#include "rml/node/outflow.h"
#include "rml/node/store.h"
#include "util/error.h"

/* In a larger job, ordinary exits would be too many to tell everyone of. */
enum { SMALL_JOB_RANKS = 1024 };

static void report_failure(const struct job *job, int wait_status, const char *text)
{
    struct writer body = {0};
    write_u32(&body, job->number);
    write_int(&body, wait_status);
    write_string(&body, text);
    message_send(job->node, ROOT_DAEMON, CONTROL_FAILURE, &body);
}

static struct endpoint *create_with_token(struct job *job, bugle_name_t name)
{
    struct node *node = job->node;
    struct endpoint *endpoint = endpoint_create(node, job, name, NULL, 0);
    node->io->random(node->host, endpoint->token, TOKEN_BYTES);
    job->running++;
    return endpoint;
}

static struct endpoint *create_group(struct job *job, uint32_t number, struct endpoint **members,
                                     uint32_t count)
{
    struct endpoint *group = endpoint_create(job->node, job, all_ranks(number), members, count);
    group->store = store_create();
    group->fence = fence_create(group);
    return group;
}

static void create_ranks(struct job *job)
{
    uint32_t count;
    uint32_t *numbers = must(layout_ranks(&job->layout, job->node->config.daemon, &count));
    struct endpoint **ranks = NEW_ARRAY(struct endpoint *, count);
    for (uint32_t i = 0; i < count; i++)
        ranks[i] = create_with_token(job, (bugle_name_t){job->number, numbers[i]});
    job->ranks = create_group(job, job->number, ranks, count);
    list_remove(&job->cached);
    free(ranks);
    free(numbers);
}

static void start_shepherd(struct job *job, uint32_t index)
{
    struct node *node = job->node;
    bugle_name_t name = {job->number | SHEPHERD_BIT, index};
    job->shepherd = create_with_token(job, name);
    job->shepherds = create_group(job, name.job, &job->shepherd, 1);
    if (node->io->start_shepherd(node->host, name, job->shepherd->token) == 0)
        return;
    report_failure(job, W_EXITCODE(EXIT_FAILURE, 0), bugle_last_error());
    node_shepherd_ended(node, job->number, W_EXITCODE(EXIT_FAILURE, 0));
}

static struct job *find_hosted(const struct node *node, uint32_t number)
{
    struct job *job = job_find(node, number);
    return job && job->ranks ? job : NULL;
}

void job_take_launch(struct node *node, struct message *message UNUSED, struct reader *body)
{
    uint32_t number = read_u32(body);
    uint64_t ticket = read_u64(body);
    bugle_name_t owner = read_name(body);
    body->failed |= number == DAEMON_JOB || number & SHEPHERD_BIT || find_hosted(node, number);
    if (body->failed)
        return;
    struct job *job = job_learn(node, number, JOB_RUNNING, body);
    uint32_t index = index_of(job->daemons, job->daemon_count, node->config.daemon);
    if (index == job->daemon_count)
        return;
    job->owner = owner;
    create_ranks(job);
    if (!ticket)
        start_shepherd(job, index);
    else if (!node->io->enrolled(node->host, ticket, job->ranks->members[0]))
        job_end_rank(job->ranks->members[0], STATUS_UNKNOWN);
}

/* The job whose shepherd on this host has that name, or NULL. */
static struct job *job_of_shepherd(const struct node *node, bugle_name_t name)
{
    struct job *job = find_hosted(node, name.job);
    return job && job->shepherd && name_equal(job->shepherd->name, name) ? job : NULL;
}

static void count_exit(struct job *job)
{
    if (--job->running > 0)
        return;
    exits_end(job->ranks, 0);
    struct writer body = {0};
    write_u32(&body, job->number);
    for (uint32_t i = 0; i < job->ranks->member_count; i++) {
        const struct endpoint *rank = job->ranks->members[i];
        if (rank->wait_status) {
            write_u32(&body, rank->name.rank);
            write_int(&body, rank->wait_status);
        }
    }
    message_send(job->node, ROOT_DAEMON, CONTROL_JOB_EXITED, &body);
}

void job_report_absence(const struct job *job, uint32_t rank, uint64_t round, bool is_urgent)
{
    struct writer body = {0};
    write_u32(&body, job->number);
    write_u32(&body, rank);
    write_u64(&body, round);
    write_u32(&body, is_urgent);
    message_send(job->node, ROOT_DAEMON, CONTROL_RANK_ENDED, &body);
}

void job_end_rank(struct endpoint *rank, int wait_status)
{
    if (rank->ended)
        return;
    exits_end(rank, wait_status);
    uint64_t round = fence_rank_ended(rank->job->ranks->fence, rank);
    uint32_t size = rank->job->layout.size;
    if (size > 1 && (wait_status || size <= SMALL_JOB_RANKS))
        job_report_absence(rank->job, rank->name.rank, round, wait_status != 0);
    count_exit(rank->job);
}

static bool is_silent(const struct endpoint *group)
{
    for (uint32_t i = 0; group && i < group->member_count; i++)
        if (!list_is_empty(&group->members[i]->outflows))
            return false;
    return true;
}

void job_review(struct job *job)
{
    if (job->drained || job->running || !is_silent(job->ranks) || !is_silent(job->shepherds))
        return;
    job->drained = true;
    struct writer body = {0};
    write_u32(&body, job->number);
    message_send(job->node, ROOT_DAEMON, CONTROL_JOB_DRAINED, &body);
}

void job_take_assignment(struct node *node, struct message *message, struct reader *body)
{
    const struct job *job = job_of_shepherd(node, message->from);
    body->failed |= !job;
    if (!job)
        return;
    struct writer result = {0};
    write_name(&result, job->owner);
    write_layout(&result, &job->layout);
    write_string(&result, node->config.host);
    write_u32(&result, job->ranks->member_count);
    for (uint32_t i = 0; i < job->ranks->member_count; i++) {
        write_u32(&result, job->ranks->members[i]->name.rank);
        write_raw(&result, job->ranks->members[i]->token, TOKEN_BYTES);
    }
    message_reply(node, message, &result);
}

void job_take_rank_exited(struct node *node, struct message *message, struct reader *body)
{
    struct job *job = job_of_shepherd(node, message->from);
    uint32_t number = read_u32(body);
    int wait_status = read_int(body);
    const char *text = read_string(body);
    struct endpoint *rank = job ? endpoint_find(node, (bugle_name_t){job->number, number}) : NULL;
    body->failed |= !rank || rank == job->ranks;
    if (!rank || body->failed)
        return;
    /* The root hears of the failure before any peer can fail because of it. */
    if (wait_status)
        report_failure(job, wait_status, text);
    job_end_rank(rank, wait_status);
}

void node_shepherd_ended(struct node *node, uint32_t job_number, int wait_status)
{
    struct job *job = find_hosted(node, job_number);
    if (!job || !job->shepherd || job->shepherd->ended)
        return;
    /* Its last reports may still be in its ring. The end of this stream comes behind them. */
    outflow_open(job->shepherd, node->self->name, node->config.daemon);
    exits_end(job->shepherd, wait_status);
    exits_end(job->shepherds, 0);
}

void job_forget_shepherd(struct node *node, bugle_name_t sender)
{
    struct job *job = job_of_shepherd(node, sender);
    if (!job || !job->shepherd->ended || !job->running)
        return;
    if (job->running > 1) {
        int status = job->shepherd->wait_status;
        error_describe(WIFSIGNALED(status) ? "the job's shepherd was killed by signal %d"
                                           : "the job's shepherd exited with status %d",
                       WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
        report_failure(job, W_EXITCODE(EXIT_FAILURE, 0), bugle_last_error());
    }
    for (uint32_t i = 0; i < job->ranks->member_count; i++)
        job_end_rank(job->ranks->members[i], W_EXITCODE(0, SIGKILL));
    fence_rank_ended(job->shepherds->fence, job->shepherd);
    count_exit(job);
}

void job_take_signal(struct node *node, struct message *message, struct reader *body)
{
    const struct job *job = find_hosted(node, read_u32(body));
    read_u32(body);
    int signal = read_int(body);
    if (body->failed || !job || !job->shepherd || job->shepherd->ended)
        return;
    if (signal == SIGNAL_END)
        node->io->stop_shepherd(node->host, job->number);
    else
        message_send_to(node, job->shepherd->name, node->config.daemon, CONTROL_SIGNAL_RANKS,
                        &message->body);
}

void job_take_ranks_ended(struct node *node, struct message *message UNUSED, struct reader *body)
{
    struct job *job = find_hosted(node, read_u32(body));
    while (job && body->left) {
        uint32_t rank = read_u32(body);
        uint64_t round = read_u64(body);
        if (body->failed)
            return;
        exits_warn_senders(job, rank);
        fence_doom(job->ranks->fence, round, rank);
    }
}

static void mourn(struct job *job, uint32_t daemon)
{
    uint32_t count, *ranks = must(layout_ranks(&job->layout, daemon, &count));
    for (uint32_t i = 0; i < count; i++)
        exits_warn_senders(job, ranks[i]);
    free(ranks);
}

void job_tree_changed(struct job *job)
{
    if (!job->mourned)
        job->mourned = NEW_ARRAY(bool, job->daemon_count);
    for (uint32_t i = 0; i < job->daemon_count; i++)
        if (!job->mourned[i] && tree_is_lost(&job->node->tree, job->daemons[i])) {
            job->mourned[i] = true;
            mourn(job, job->daemons[i]);
        }
    fence_tree_changed(job->ranks->fence);
    if (job->shepherds)
        fence_tree_changed(job->shepherds->fence);
}

static void destroy_group(struct endpoint *group)
{
    if (!group)
        return;
    fence_destroy(group->fence);
    store_destroy(group->store);
    for (uint32_t i = 0; i < group->member_count; i++)
        endpoint_destroy(group->members[i]);
    endpoint_destroy(group);
}

void job_drop_ranks(struct job *job)
{
    if (!job->ranks)
        return;

    free(job->mourned);

    destroy_group(job->ranks);
    destroy_group(job->shepherds);
    job->ranks = job->shepherd = job->shepherds = NULL;
}

void job_take_end(struct node *node, struct message *message UNUSED, struct reader *body)
{
    struct job *job = find_hosted(node, read_u32(body));
    if (!job || !job->drained)
        return;
    exits_flush(node); /* answers those who have only just asked to watch */
    job_destroy(job);
}
