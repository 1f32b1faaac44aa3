#include "rml/node/message.h"

#include "rml/node/directory.h"
#include "rml/node/exits.h"
#include "rml/node/fence.h"
#include "rml/node/inflow.h"
#include "rml/node/job.h"
#include "rml/node/members.h"
#include "rml/node/outflow.h"
#include "rml/node/store.h"
#include "util/error.h"

static message_handler take_forwarded, take_sender_gone;

enum { UNREAD_REPLIES_MAX_BYTES = 128 * MIB };

enum { FROM_CLIENT = 1, FROM_DAEMON = 2, FROM_ROOT = 4, AT_ROOT = 8 };

static const struct {
    message_handler *handle;
    unsigned rules;
} kinds[CONTROL_KINDS] = {
    [REQUEST_PING] = {jobs_take_ping, FROM_CLIENT},
    [REQUEST_FENCE] = {fence_take_request, FROM_CLIENT},
    [REQUEST_GET] = {store_take_get, FROM_CLIENT},
    [REQUEST_KEYS] = {store_take_keys, FROM_CLIENT},
    [REQUEST_ASSIGNMENT] = {job_take_assignment, FROM_CLIENT},
    [REQUEST_RANK_EXITED] = {job_take_rank_exited, FROM_CLIENT},

    [REQUEST_CANCEL] = {directory_take_cancel, FROM_CLIENT | AT_ROOT},
    [REQUEST_STATUS] = {members_take_status, FROM_CLIENT | AT_ROOT},
    [REQUEST_STOP] = {members_take_stop, FROM_CLIENT | AT_ROOT},
    [REQUEST_SUBMIT] = {directory_take_submit, FROM_CLIENT | AT_ROOT},
    [REQUEST_SIGNAL] = {directory_take_signal, FROM_CLIENT | AT_ROOT},
    [REQUEST_WAIT] = {directory_take_wait, FROM_CLIENT | AT_ROOT},
    [REQUEST_LIST] = {directory_take_list, FROM_CLIENT | AT_ROOT},
    [REQUEST_FIND] = {directory_take_find, FROM_CLIENT | AT_ROOT},
    [REQUEST_DESCRIBE] = {directory_take_describe, FROM_CLIENT | AT_ROOT},
    [REQUEST_PUBLISH] = {directory_take_publish, FROM_CLIENT | AT_ROOT},
    [REQUEST_UNPUBLISH] = {directory_take_unpublish, FROM_CLIENT | AT_ROOT},
    [REQUEST_LOOKUP] = {directory_take_lookup, FROM_CLIENT | AT_ROOT},
    [REQUEST_SIZE] = {directory_take_size, FROM_CLIENT | AT_ROOT},
    [REQUEST_SUBSCRIBE] = {members_take_subscribe, FROM_CLIENT | AT_ROOT},
    [REQUEST_GROW] = {members_take_grow, FROM_CLIENT | AT_ROOT},
    [REQUEST_DRAIN] = {members_take_drain, FROM_CLIENT | AT_ROOT},

    [CONTROL_FORWARDED] = {take_forwarded, FROM_DAEMON},
    [CONTROL_WATCH] = {exits_take_watch, FROM_DAEMON},
    [CONTROL_GONE] = {exits_take_gone, FROM_DAEMON},
    [CONTROL_ASIDE] = {endpoint_take_aside, FROM_DAEMON},
    [CONTROL_FENCE_PART] = {fence_take_part, FROM_DAEMON},
    [CONTROL_FENCE_RESULT] = {fence_take_result, FROM_DAEMON},

    [CONTROL_JOIN] = {members_take_join, FROM_DAEMON | AT_ROOT},
    [CONTROL_LINK] = {members_take_link, FROM_DAEMON | AT_ROOT},
    [CONTROL_RETURN] = {members_take_return, FROM_DAEMON | AT_ROOT},
    [CONTROL_LOCATE] = {directory_take_locate, FROM_DAEMON | AT_ROOT},
    [CONTROL_ENROL] = {directory_take_enrol, FROM_DAEMON | AT_ROOT},
    [CONTROL_FAILURE] = {directory_take_failure, FROM_DAEMON | AT_ROOT},
    [CONTROL_RANK_ENDED] = {directory_take_rank_ended, FROM_DAEMON | AT_ROOT},
    [CONTROL_JOB_EXITED] = {directory_take_progress, FROM_DAEMON | AT_ROOT},
    [CONTROL_JOB_DRAINED] = {directory_take_progress, FROM_DAEMON | AT_ROOT},

    [CONTROL_WELCOME] = {members_take_welcome, FROM_ROOT},
    [CONTROL_RETURNED] = {members_take_returned, FROM_ROOT},
    [CONTROL_LOCATED] = {jobs_take_located, FROM_ROOT},
    [CONTROL_LAUNCH] = {job_take_launch, FROM_ROOT},
    [CONTROL_SIGNAL] = {job_take_signal, FROM_ROOT},
    [CONTROL_JOB_END] = {job_take_end, FROM_ROOT},
    [CONTROL_RANKS_ENDED] = {job_take_ranks_ended, FROM_ROOT},
    [CONTROL_DISMISS] = {members_take_dismiss, FROM_ROOT},

    [CONTROL_SENDER_GONE] = {take_sender_gone, FROM_DAEMON},
};

static struct message *message_create(bugle_name_t from, uint32_t daemon, uint64_t kind)
{
    struct message *message = NEW(struct message);
    *message = (struct message){.from = from, .daemon = daemon, .kind = kind};
    return message;
}

void message_destroy(struct message *message)
{
    if (!message)
        return;
    list_remove(&message->place);
    writer_free(&message->body);
    free(message);
}

static void post(struct node *node, struct message *message)
{
    if (message->body.failed)
        out_of_memory();
    list_append(&node->inbox, &message->place);
}

void messages_replay(struct node *node, struct list *parked)
{
    /* They are older than anything in the inbox. */
    struct list *place = &node->inbox;
    for (struct message *message; (message = LIST_TAKE(parked, struct message, place));) {
        list_insert_after(place, &message->place);
        place = &message->place;
    }
}

void messages_discard(struct list *parked)
{
    for (struct message *message; (message = LIST_TAKE(parked, struct message, place));)
        message_destroy(message);
}

/* ---- Sending ---- */

static struct parcel *wrap(enum control kind, const struct writer *body)
{
    struct parcel *parcel = NEW(struct parcel);
    struct writer *records = &parcel->records;
    size_t done = 0;
    parcel->holders = 1;
    records->failed = body->failed;
    must(writer_reserve(records,
                        body->length + (body->length / FRAGMENT_BYTES + 1) * FIRST_HEAD_BYTES));
    do {
        struct fragment fragment = fragment_at(kind, 0, body->length, done);
        fragment_store_head(records->bytes + records->length, &fragment);
        records->length += fragment_head_bytes(fragment.type);
        if (fragment.length)
            write_raw(records, body->bytes + done, fragment.length);
        done += fragment.length;
    } while (done < body->length);
    return parcel;
}

/* Wraps the body when it first has to. */
static void deliver(struct node *node, bugle_name_t to, uint32_t daemon, enum control kind,
                    const struct writer *body, struct parcel **parcel)
{
    if (name_equal(to, node->self->name)) {
        struct message *message = message_create(to, daemon, kind);
        message->body.failed = body->failed;
        write_raw(&message->body, body->bytes, body->length);
        post(node, message);
        return;
    }
    if (!*parcel)
        *parcel = wrap(kind, body);
    outflow_append_parcel(outflow_open(node->self, to, daemon), *parcel);
}

void message_send_to(struct node *node, bugle_name_t to, uint32_t daemon, enum control kind,
                     const struct writer *body)
{
    struct parcel *parcel = NULL;
    deliver(node, to, daemon, kind, body, &parcel);
    parcel_release(parcel);
}

void message_send_all(struct node *node, const uint32_t *daemons, uint32_t count, enum control kind,
                      struct writer *body)
{
    struct parcel *parcel = NULL;
    for (uint32_t i = 0; i < count; i++)
        deliver(node, daemon_name(daemons[i]), daemons[i], kind, body, &parcel);
    parcel_release(parcel);
    writer_free(body);
}

void message_send(struct node *node, uint32_t daemon, enum control kind, struct writer *body)
{
    struct writer empty = {0};
    message_send_all(node, &daemon, 1, kind, body ? body : &empty);
}

static void answer(struct node *node, const struct message *request, int error, const void *bytes,
                   size_t length)
{
    const struct outflow *flow = outflow_find(node, node->self->name, request->from);
    /* The library reads replies while it waits for them, so only a client gone wrong gets here. */
    if (flow && queue_length(&flow->queue) > UNREAD_REPLIES_MAX_BYTES)
        return;
    struct writer body = {0};
    write_u64(&body, request->request);
    write_int(&body, error);
    write_raw(&body, bytes, length);
    message_send_to(node, request->from, request->daemon, CONTROL_REPLY, &body);
    writer_free(&body);
}

void message_reply(struct node *node, const struct message *request, struct writer *result)
{
    struct writer empty = {0};
    result = result ? result : &empty;
    if (result->failed)
        out_of_memory();
    answer(node, request, 0, result->bytes, result->length);
    writer_free(result);
}

void message_refuse(struct node *node, const struct message *request, int error)
{
    answer(node, request, error, bugle_last_error(), strlen(bugle_last_error()) + 1);
}

void message_forward(struct node *node, const struct message *request, uint32_t daemon)
{
    struct writer body = {0};
    write_name(&body, request->from);
    write_u32(&body, request->daemon);
    write_u64(&body, request->kind);
    write_raw(&body, request->body.bytes, request->body.length);
    message_send(node, daemon, CONTROL_FORWARDED, &body);
}

/* ---- Receiving ---- */

static void take_forwarded(struct node *node, struct message *message UNUSED, struct reader *body)
{
    bugle_name_t from = read_name(body);
    uint32_t daemon = read_u32(body);
    uint64_t kind = read_u64(body);
    if (body->failed || from.job == DAEMON_JOB || daemon >= MAX_DAEMONS)
        return;
    struct message *request = message_create(from, daemon, kind);
    write_raw(&request->body, body->next, body->left);
    post(node, request);
}

static void take_fragment(struct inflow *flow, const struct fragment *fragment)
{
    if (fragment->type != RECORD_MORE) {
        bool allowed = flow->from.job == DAEMON_JOB || fragment->total <= REQUEST_MAX_BYTES;
        message_destroy(flow->partial);
        flow->partial = allowed ? message_create(flow->from, flow->daemon, fragment->tag) : NULL;
        if (allowed)
            flow->partial->total = fragment->total;
    }
    struct message *message = flow->partial;
    if (!message || fragment->length > message->total - message->body.length)
        return;
    write_raw(&message->body, fragment->bytes, fragment->length);
    if (message->body.length == message->total || message->body.failed) {
        flow->partial = NULL;
        post(flow->receiver->node, message);
    }
}

void messages_take_run(struct inflow *flow, struct slice run)
{
    struct fragment fragment;
    for (size_t span; (span = fragment_load(&fragment, run.bytes, run.length));) {
        take_fragment(flow, &fragment);
        run.bytes += span;
        run.length -= span;
    }
}

/* It queues behind that sender's last message. */
void messages_take_end(struct node *node, bugle_name_t sender)
{
    struct writer body = {0};
    write_name(&body, sender);
    message_send(node, node->config.daemon, CONTROL_SENDER_GONE, &body);
}

static void take_sender_gone(struct node *node, struct message *message UNUSED, struct reader *body)
{
    bugle_name_t sender = read_name(body);
    if (node->directory) {
        directory_forget(node, sender);
        members_forget(node, sender);
    }
    job_forget_shepherd(node, sender);
}

static bool is_allowed(const struct node *node, const struct message *message)
{
    unsigned rules = message->kind < CONTROL_KINDS ? kinds[message->kind].rules : 0;
    unsigned sender = message->from.job == DAEMON_JOB ? FROM_DAEMON : FROM_CLIENT;
    if (name_equal(message->from, daemon_name(ROOT_DAEMON)))
        sender |= FROM_ROOT;
    return rules & sender && (!(rules & AT_ROOT) || node->config.daemon == ROOT_DAEMON);
}

static void dispatch(struct node *node, struct message *message)
{
    struct reader body = reader_of(message->body.bytes, message->body.length);
    bool from_client = message->from.job != DAEMON_JOB;
    if (from_client)
        message->request = read_u64(&body);
    body.failed |= !is_allowed(node, message);
    if (!body.failed)
        kinds[message->kind].handle(node, message, &body);
    if (body.failed && from_client)
        message_refuse(node, message, fail(BUGLE_EMALFORMED, "the daemon cannot read the request"));
    else if (body.failed)
        node_warn(node, "daemon %u sent a malformed message", message->daemon);
}

bool messages_flush(struct node *node)
{
    bool worked = !list_is_empty(&node->inbox);
    for (struct message *message; (message = LIST_TAKE(&node->inbox, struct message, place));) {
        dispatch(node, message);
        if (!message_is_parked(message))
            message_destroy(message);
    }
    return worked;
}
