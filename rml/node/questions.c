/* What daemons and clients ask of the root about jobs and published names. */
#include "rml/node/records.h"

#include "rml/node/job.h"
#include "rml/node/members.h"
#include "util/error.h"

struct record *find_record(const struct node *node, uint32_t number)
{
    return TABLE_FIND(&node->directory->records, key_of(number), struct record);
}

static bool was_ever_a_job(const struct node *node, uint32_t number)
{
    return number != DAEMON_JOB && number <= node->directory->last_number;
}

void refuse_for_no_job(struct node *node, const struct message *request, uint32_t number)
{
    message_refuse(node, request,
                   was_ever_a_job(node, number)
                       ? fail(BUGLE_EPEERLOST, "job %u has ended", number)
                       : fail(BUGLE_ENOTFOUND, "there is no job %u", number));
}

struct record *find_running(struct node *node, const struct message *request, uint32_t number)
{
    struct record *record = find_record(node, number);
    if (record && record->running)
        return record;
    refuse_for_no_job(node, request, number);
    return NULL;
}

void directory_take_locate(struct node *node, struct message *message, struct reader *body)
{
    uint32_t number = read_u32(body);
    const struct record *record = find_record(node, number);
    struct writer answer = {0};
    write_u32(&answer, number);
    if (record) {
        write_u32(&answer, record->undrained ? JOB_RUNNING : JOB_ENDED);
        write_layout(&answer, &record->layout);
        write_raw(&answer, record->failures.bytes, record->undrained ? 0 : record->failures.length);
    } else {
        write_u32(&answer, was_ever_a_job(node, number) ? JOB_FORGOTTEN : JOB_UNKNOWN);
    }
    message_send(node, message->daemon, CONTROL_LOCATED, &answer);
}

void directory_take_list(struct node *node, struct message *message, struct reader *body UNUSED)
{
    struct writer result = {0};
    LIST_EACH (record, &node->directory->in_order, struct record, in_order)
        if (record->running)
            write_u32(&result, record->number);
    message_reply(node, message, &result);
}

void directory_take_describe(struct node *node, struct message *message, struct reader *body)
{
    uint32_t number = read_u32(body);
    const struct record *record = body->failed ? NULL : find_running(node, message, number);
    if (!record)
        return;
    struct writer result = {0};
    write_string(&result, record->name);
    write_layout(&result, &record->layout);
    write_u32(&result, record->daemon_count);
    for (uint32_t i = 0; i < record->daemon_count; i++)
        write_string(&result, members_host(node, record->daemons[i]));
    message_reply(node, message, &result);
}

void directory_take_size(struct node *node, struct message *message, struct reader *body)
{
    uint32_t number = read_u32(body);
    const struct record *record = find_record(node, number);
    struct writer result = {0};
    if (!record && !body->failed)
        refuse_for_no_job(node, message, number);
    if (!record)
        return;
    write_u32(&result, record->layout.size);
    message_reply(node, message, &result);
}

uint32_t directory_job_on(const struct node *node, uint32_t daemon, uint32_t except)
{
    LIST_EACH (record, &node->directory->in_order, struct record, in_order)
        if (record->number != except &&
            index_of(record->daemons, record->daemon_count, daemon) < record->daemon_count)
            return record->number;
    return DAEMON_JOB;
}

void directory_take_find(struct node *node, struct message *message, struct reader *body)
{
    registry_look_up(node, node->directory->registry, NAMES_OF_JOBS, message, body);
}

void directory_take_lookup(struct node *node, struct message *message, struct reader *body)
{
    registry_look_up(node, node->directory->registry, NAMES_PUBLISHED, message, body);
}

void directory_take_cancel(struct node *node, struct message *message, struct reader *body)
{
    registry_cancel(node->directory->registry, message->from, &message->request);
    const struct record *record =
        read_u32(body) == REQUEST_WAIT ? find_record(node, read_u32(body)) : NULL;
    if (record)
        LIST_EACH (wait, &record->waits, struct message, place)
            if (name_equal(wait->from, message->from) && wait->request == message->request)
                message_destroy(wait);
}

static void reply_with(struct node *node, const struct message *request, int error)
{
    if (error)
        message_refuse(node, request, error);
    else
        message_reply(node, request, NULL);
}

/* A shepherd publishes for its job. */
static bugle_name_t publisher(const struct message *request)
{
    return request->from.job & SHEPHERD_BIT
               ? (bugle_name_t){request->from.job & ~SHEPHERD_BIT, BUGLE_ANY_RANK}
               : request->from;
}

void directory_take_publish(struct node *node, struct message *message, struct reader *body)
{
    const char *name = read_string(body);
    struct record *record =
        body->failed ? NULL : find_running(node, message, publisher(message).job);
    if (record)
        reply_with(node, message,
                   registry_add(node, node->directory->registry, NAMES_PUBLISHED, name,
                                publisher(message), *body, &record->names));
}

void directory_take_unpublish(struct node *node, struct message *message, struct reader *body)
{
    const char *name = read_string(body);
    if (!body->failed)
        reply_with(node, message,
                   registry_remove(node->directory->registry, name, publisher(message).job));
}
