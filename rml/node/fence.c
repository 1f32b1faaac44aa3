#include "rml/node/fence.h"

#include "rml/node/exits.h"
#include "rml/node/store.h"
#include "util/error.h"

enum { DATA_MAX_BYTES = BUGLE_MAX_MESSAGE_BYTES - KIB };

enum {
    PART_FINAL = 1, /* no rank behind it is left, so it stands for every later round too */
    PART_TOO_BIG = 2,
    PART_HOST_LOST = 4
};

/* What a subtree has to say of one round. The whole tree's is the result. */
struct part {
    uint32_t generation;
    uint64_t round;
    uint32_t flags;
    uint32_t missing;   /* a rank that ended without entering the round, or NO_RANK */
    struct writer data; /* a rank and its puts, any number of times */
};

struct seat {
    uint64_t next_round; /* the first that this rank has not entered */
    bool waits;
    struct message request; /* only what a reply needs */
    struct writer puts;
    size_t puts_given; /* to the round that it has entered */
    bool ended;
};

struct doom {
    uint64_t round;
    uint32_t missing;
};

/* A daemon lags by one round at most, and a rank that was failed early leads by one. */
enum { DOOMS_KEPT = 4 };

struct child {
    struct part part;
    bool heard;
};

struct fence {
    struct endpoint *group;
    struct job *job;
    uint64_t round;
    uint32_t *ranks;
    struct seat *seats;
    uint32_t seat_count;
    bool given;        /* this round's part, to this generation's parent */
    bool retired;      /* a final part, likewise */
    struct list early; /* messages from a later generation */

    uint32_t generation;
    uint32_t *live, live_count; /* the job's daemons that are not lost */
    uint32_t lost_rank;         /* one on the daemon that was lost last */
    uint32_t parent;
    uint32_t *child_daemons, child_count;
    struct child *children;

    struct doom dooms[DOOMS_KEPT]; /* by round */
    struct part result;            /* of the last round, for daemons that a loss has kept from it */
};

/* ---- The tree ---- */

static uint32_t nearest_live_ancestor(const struct fence *fence, uint32_t daemon)
{
    while (daemon != ROOT_DAEMON) {
        daemon = preferred_parent(daemon, fence->job->node->config.radix);
        if (index_of(fence->live, fence->live_count, daemon) < fence->live_count)
            return daemon;
    }
    return NO_DAEMON;
}

static void clear_children(struct fence *fence)
{
    for (uint32_t i = 0; i < fence->child_count; i++)
        writer_free(&fence->children[i].part.data);
    free(fence->children);
    free(fence->child_daemons);
    fence->child_count = 0;
}

/* Daemons with no ancestor in the job form a tree of the same radix among themselves. */
static void build_tree(struct fence *fence)
{
    const struct node_config *config = &fence->job->node->config;
    uint32_t *tops = NEW_ARRAY(uint32_t, fence->live_count), top_count = 0;
    uint32_t *children = NEW_ARRAY(uint32_t, fence->live_count);
    clear_children(fence);
    for (uint32_t i = 0; i < fence->live_count; i++) {
        uint32_t daemon = fence->live[i], parent = nearest_live_ancestor(fence, daemon);
        if (parent == NO_DAEMON) {
            parent = top_count ? tops[preferred_parent(top_count, config->radix)] : NO_DAEMON;
            tops[top_count++] = daemon;
        }
        if (daemon == config->daemon)
            fence->parent = parent;
        if (parent == config->daemon)
            children[fence->child_count++] = daemon;
    }
    free(tops);
    fence->child_daemons = must(reallocarray(children, fence->child_count + 1, sizeof *children));
    fence->children = NEW_ARRAY(struct child, fence->child_count);
}

static uint32_t first_rank_on(const struct job *job, uint32_t daemon)
{
    uint32_t count, *ranks = must(layout_ranks(&job->layout, daemon, &count));
    uint32_t rank = ranks[0];
    free(ranks);
    return rank;
}

/* Returns whether any was lost. */
static bool drop_lost_daemons(struct fence *fence)
{
    uint32_t before = fence->live_count;
    fence->live_count = 0;
    for (uint32_t i = 0; i < before; i++)
        if (tree_is_lost(&fence->job->node->tree, fence->live[i]))
            fence->lost_rank = first_rank_on(fence->job, fence->live[i]);
        else
            fence->live[fence->live_count++] = fence->live[i];
    fence->generation = fence->job->daemon_count - fence->live_count;
    return fence->live_count != before;
}

struct fence *fence_create(struct endpoint *group)
{
    struct job *job = group->job;
    struct fence *fence = NEW(struct fence);
    *fence = (struct fence){.group = group,
                            .job = job,
                            .seat_count = group->member_count,
                            .round = 1,
                            .live_count = job->daemon_count};
    list_init(&fence->early);
    fence->ranks = NEW_ARRAY(uint32_t, fence->seat_count);
    fence->seats = NEW_ARRAY(struct seat, fence->seat_count);
    for (uint32_t i = 0; i < fence->seat_count; i++) {
        fence->ranks[i] = group->members[i]->name.rank;
        fence->seats[i].next_round = 1;
    }
    fence->live = NEW_ARRAY(uint32_t, job->daemon_count);
    memcpy(fence->live, job->daemons, job->daemon_count * sizeof *fence->live);
    drop_lost_daemons(fence);
    build_tree(fence);
    return fence;
}

void fence_destroy(struct fence *fence)
{
    for (uint32_t i = 0; i < fence->seat_count; i++)
        writer_free(&fence->seats[i].puts);
    messages_discard(&fence->early);
    clear_children(fence);
    writer_free(&fence->result.data);
    free(fence->ranks);
    free(fence->seats);
    free(fence->live);
    free(fence);
}

/* ---- Rounds ---- */

static void send_part(const struct fence *fence, const uint32_t *daemons, uint32_t count,
                      enum control kind, const struct part *part)
{
    struct writer body = {.failed = part->data.failed};
    write_u32(&body, fence->group->name.job);
    write_u32(&body, fence->generation);
    write_u32(&body, part->generation);
    write_u64(&body, part->round);
    write_u32(&body, part->flags);
    write_u32(&body, part->missing);
    write_raw(&body, part->data.bytes, part->data.length);
    message_send_all(fence->job->node, daemons, count, kind, &body);
}

static void spread_result(const struct fence *fence, uint32_t except)
{
    uint32_t *neighbours = NEW_ARRAY(uint32_t, fence->child_count + 1), count = 0;
    if (fence->parent != NO_DAEMON && fence->parent != except)
        neighbours[count++] = fence->parent;
    for (uint32_t i = 0; i < fence->child_count; i++)
        if (fence->child_daemons[i] != except)
            neighbours[count++] = fence->child_daemons[i];
    if (count)
        send_part(fence, neighbours, count, CONTROL_FENCE_RESULT, &fence->result);
    free(neighbours);
}

static int result_error(const struct part *result)
{
    if (result->flags & PART_HOST_LOST)
        return fail(BUGLE_EPEERLOST, "the fence failed: the host of rank %u is lost",
                    result->missing);
    if (result->missing != NO_RANK)
        return fail(BUGLE_EPEERLOST, "the fence failed: rank %u ended without entering it",
                    result->missing);
    if (result->flags & PART_TOO_BIG)
        return fail(BUGLE_ETOOBIG, "the fence failed: the ranks put over 1 GiB between them");
    return 0;
}

static bool is_ahead(const struct fence *fence, const struct seat *seat)
{
    return seat->next_round > fence->round + 1;
}

static void answer(const struct fence *fence, struct seat *seat, const struct part *outcome)
{
    if (!seat->waits || seat->next_round > outcome->round + 1)
        return;
    int error = result_error(outcome);
    if (error)
        message_refuse(fence->job->node, &seat->request, error);
    else
        message_reply(fence->job->node, &seat->request, NULL);
    seat->waits = false;
}

static void answer_if_doomed(const struct fence *fence, struct seat *seat)
{
    const struct doom *doom = &fence->dooms[fence->round % DOOMS_KEPT];
    if (doom->round != fence->round)
        return;
    bool is_lost =
        tree_is_lost(&fence->job->node->tree, layout_daemon(&fence->job->layout, doom->missing));
    answer(fence, seat,
           &(struct part){0, doom->round, is_lost ? PART_HOST_LOST : 0, doom->missing, {0}});
}

void fence_doom(struct fence *fence, uint64_t round, uint32_t rank)
{
    struct doom *doom = &fence->dooms[round % DOOMS_KEPT];
    if (round <= doom->round)
        return;
    *doom = (struct doom){round, rank};
    for (uint32_t i = 0; i < fence->seat_count; i++)
        answer_if_doomed(fence, &fence->seats[i]);
}

static void release_seat(struct fence *fence, struct seat *seat)
{
    answer(fence, seat, &fence->result);
    answer_if_doomed(fence, seat);
    writer_consume(&seat->puts, seat->puts_given);
    seat->puts_given = seat->puts.length;
    if (!seat->puts.length)
        writer_free(&seat->puts);
}

/* Takes over the result's data. */
static void conclude(struct fence *fence, const struct part *result, uint32_t source)
{
    writer_free(&fence->result.data);
    fence->result = *result;
    fence->round = result->round + 1;
    fence->given = false;
    spread_result(fence, source);
    struct reader data = reader_of(result->data.bytes, result->data.length);
    while (data.left && !data.failed) {
        uint32_t rank = read_u32(&data);
        store_add(fence->group->store, rank, read_bytes(&data));
    }
    if (result->missing != NO_RANK)
        exits_warn_senders(fence->job, result->missing);
    for (uint32_t i = 0; i < fence->seat_count; i++)
        release_seat(fence, &fence->seats[i]);
    for (struct child *child = fence->children; child < fence->children + fence->child_count;
         child++) {
        writer_free(&child->part.data);
        child->heard &= (child->part.flags & PART_FINAL) != 0;
    }
}

static bool seats_are_in(const struct fence *fence)
{
    for (uint32_t i = fence->seat_count; i-- > 0;)
        if (!fence->seats[i].ended && fence->seats[i].next_round <= fence->round)
            return false;
    return true;
}

static bool all_are_in(const struct fence *fence)
{
    for (uint32_t i = 0; i < fence->child_count; i++)
        if (!fence->children[i].heard)
            return false;
    return seats_are_in(fence);
}

static bool has_room(struct part *part, size_t more)
{
    if (part->data.length + more > DATA_MAX_BYTES)
        part->flags |= PART_TOO_BIG;
    return !(part->flags & PART_TOO_BIG);
}

/* When a shepherd is missing, so are its ranks, which are what users know. */
static void add_seat(const struct fence *fence, struct part *part, uint32_t i)
{
    const struct seat *seat = &fence->seats[i];
    uint32_t rank = fence->ranks[i];
    if (seat->next_round == part->round)
        part->missing = MIN(part->missing, fence->job->ranks->members[i]->name.rank);
    if (seat->next_round <= part->round)
        return;
    part->flags &= ~(uint32_t)PART_FINAL;
    if (seat->puts_given && has_room(part, seat->puts_given)) {
        write_u32(&part->data, rank);
        write_bytes(&part->data, seat->puts.bytes, seat->puts_given);
    }
}

static void add_child(struct part *part, const struct part *child)
{
    if (child->round != part->round)
        return;
    part->flags &= child->flags | ~(uint32_t)PART_FINAL;
    part->flags |= child->flags & PART_TOO_BIG;
    part->missing = MIN(part->missing, child->missing);
    if (has_room(part, child->data.length))
        write_raw(&part->data, child->data.bytes, child->data.length);
}

static void advance(struct fence *fence)
{
    while (!fence->given && !fence->retired && all_are_in(fence)) {
        struct part part = {fence->generation, fence->round, PART_FINAL, NO_RANK, {0}};
        for (uint32_t i = 0; i < fence->seat_count; i++)
            add_seat(fence, &part, i);
        for (uint32_t i = 0; i < fence->child_count; i++)
            add_child(&part, &fence->children[i].part);
        fence->given = true;
        fence->retired = part.flags & PART_FINAL;
        if (fence->parent != NO_DAEMON)
            send_part(fence, &fence->parent, 1, CONTROL_FENCE_PART, &part);
        if (fence->parent != NO_DAEMON || fence->retired) {
            writer_free(&part.data);
            return;
        }
        if (fence->result.generation != fence->generation) {
            part.flags |= PART_HOST_LOST;
            part.missing = fence->lost_rank;
        }
        conclude(fence, &part, NO_DAEMON);
    }
}

static struct seat *seat_of(const struct fence *fence, uint32_t rank)
{
    uint32_t i = index_of(fence->ranks, fence->seat_count, rank);
    return i < fence->seat_count ? &fence->seats[i] : NULL;
}

uint64_t fence_rank_ended(struct fence *fence, const struct endpoint *rank)
{
    struct seat *seat = seat_of(fence, rank->name.rank);
    seat->ended = true;
    advance(fence);
    return seat->next_round;
}

uint32_t fence_parent(const struct fence *fence)
{
    return fence->parent;
}

/* Whoever has the last result passes it round before giving a part, so the new coordinator cannot
 * decide a round that some daemon has already seen decided. */
void fence_tree_changed(struct fence *fence)
{
    if (!drop_lost_daemons(fence))
        return;
    build_tree(fence);
    fence->given = fence->retired = false;
    if (fence->result.round)
        spread_result(fence, NO_DAEMON);
    /* A round that a rank here has not entered is undecided everywhere, so the loss will fail it.
     */
    if (fence->group == fence->job->ranks && !seats_are_in(fence))
        job_report_absence(fence->job, fence->lost_rank, fence->round, false);
    messages_replay(fence->job->node, &fence->early);
    advance(fence);
}

static struct fence *fence_of(const struct node *node, uint32_t job)
{
    const struct endpoint *group = endpoint_find(node, all_ranks(job));
    return group ? group->fence : NULL;
}

void fence_take_request(struct node *node, struct message *message, struct reader *body)
{
    struct fence *fence = fence_of(node, message->from.job);
    struct seat *seat = fence ? seat_of(fence, message->from.rank) : NULL;
    if (!seat || seat->ended)
        return;
    body->failed |= !store_is_sound(*body) || seat->puts.length > REQUEST_MAX_BYTES;
    if (body->failed)
        return;
    write_raw(&seat->puts, body->next, body->left);
    writer_free(&message->body);
    if (seat->next_round <= fence->round)
        seat->puts_given = seat->puts.length;
    /* A rank may enter the next round while this one gathers, if it was failed early or has closed.
     */
    if (!is_ahead(fence, seat))
        seat->next_round = MAX(seat->next_round, fence->round) + 1;
    seat->waits = true;
    seat->request = *message;
    answer_if_doomed(fence, seat);
    advance(fence);
}

/* Returns the fence, or NULL if the message is malformed, must wait, or is out of date. */
static struct fence *read_part(struct node *node, struct message *message, struct reader *body,
                               struct part *part)
{
    uint32_t number = read_u32(body), generation = read_u32(body);
    *part = (struct part){.generation = read_u32(body)};
    part->round = read_u64(body);
    part->flags = read_u32(body);
    part->missing = read_u32(body);
    if (body->failed || jobs_await(node, number, message))
        return NULL;
    struct fence *fence = fence_of(node, number);
    if (fence && generation > fence->generation)
        list_append(&fence->early, &message->place);
    return fence && generation == fence->generation ? fence : NULL;
}

void fence_take_part(struct node *node, struct message *message, struct reader *body)
{
    struct part part;
    struct fence *fence = read_part(node, message, body, &part);
    if (!fence || (part.round != fence->round && !(part.flags & PART_FINAL)))
        return;
    uint32_t i = index_of(fence->child_daemons, fence->child_count, message->daemon);
    if (i == fence->child_count)
        return;
    write_raw(&part.data, body->next, body->left);
    writer_free(&fence->children[i].part.data);
    fence->children[i] = (struct child){part, true};
    advance(fence);
}

void fence_take_result(struct node *node, struct message *message, struct reader *body)
{
    struct part result;
    struct fence *fence = read_part(node, message, body, &result);
    if (!fence || result.round < fence->round)
        return;
    write_raw(&result.data, body->next, body->left);
    conclude(fence, &result, message->daemon);
    advance(fence);
}
