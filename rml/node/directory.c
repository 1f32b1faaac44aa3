#include "rml/node/records.h"

#include <sys/wait.h>

#include "rml/node/members.h"
#include "util/error.h"

enum {
    HISTORY_JOBS = 1024,
    /* Each is told to every daemon of the job, which must not add up to its square. */
    ANNOUNCED_RANKS = 2048,
    /* Kept back for commands, so that an instance that has run out can still be stopped. */
    SPARE_NUMBERS = 1 << 20
};

struct directory *directory_create(void)
{
    struct directory *directory = NEW(struct directory);
    list_init(&directory->in_order);
    list_init(&directory->history);
    list_init(&directory->with_news);
    directory->registry = registry_create();
    return directory;
}

static void record_destroy(struct directory *directory, struct record *record)
{
    registry_remove_all(directory->registry, &record->names);
    messages_discard(&record->waits);
    table_remove(&directory->records, &record->entry);
    list_remove(&record->in_order);
    list_remove(&record->of_owner);
    layout_clear(&record->layout);
    writer_free(&record->failure);
    writer_free(&record->failures);
    writer_free(&record->news);
    list_remove(&record->of_news);
    free(record->name);
    free(record->daemons);
    free(record->stages);
    free(record);
}

void directory_destroy(struct directory *directory)
{
    if (!directory)
        return;
    TABLE_EACH (record, &directory->records, struct record)
        record_destroy(directory, record);
    TABLE_EACH (owner, &directory->owners, struct owner)
        free(owner);
    registry_destroy(directory->registry);
    table_clear(&directory->records);
    table_clear(&directory->owners);
    free(directory);
}

/* Empties the writer. */
static void tell_daemons(struct node *node, const struct record *record, enum control kind,
                         struct writer *body)
{
    message_send_all(node, record->daemons, record->daemon_count, kind, body);
}

/* ---- Starting ---- */

/* Takes over the layout. */
static struct record *record_create(struct directory *directory, struct layout *layout,
                                    const char *name)
{
    struct record *record = NEW(struct record);
    *record = (struct record){
        .number = ++directory->last_number, .name = text_copy(name), .layout = *layout};
    record->daemons = must(layout_daemons(layout, &record->daemon_count));
    record->stages = NEW_ARRAY(uint8_t, record->daemon_count);
    record->running = record->undrained = record->daemon_count;
    list_init(&record->names);
    list_init(&record->waits);
    list_append(&directory->in_order, &record->in_order);
    table_insert(&directory->records, &record->entry, key_of(record->number));
    return record;
}

static void launch(struct node *node, const struct record *record, uint64_t ticket,
                   bugle_name_t owner)
{
    struct writer body = {0};
    write_u32(&body, record->number);
    write_u64(&body, ticket);
    write_name(&body, owner);
    write_layout(&body, &record->layout);
    tell_daemons(node, record, CONTROL_LAUNCH, &body);
}

void directory_take_enrol(struct node *node, struct message *message, struct reader *body)
{
    uint64_t ticket = read_u64(body);
    struct layout layout = {0};
    if (body->failed || tree_is_lost(&node->tree, message->daemon))
        return;
    if (layout_place(&layout, &(struct host_slots){message->daemon, 1}, 1, 1, MAP_BY_SLOT))
        out_of_memory();
    launch(node, record_create(node->directory, &layout, ""), ticket, daemon_name(ROOT_DAEMON));
}

static void add_to_owner(struct directory *directory, struct record *record, bugle_name_t name)
{
    struct owner *owner = TABLE_FIND(&directory->owners, key_of(name_number(name)), struct owner);
    if (!owner) {
        owner = NEW(struct owner);
        list_init(&owner->jobs);
        table_insert(&directory->owners, &owner->entry, key_of(name_number(name)));
    }
    record->owner = name;
    list_append(&owner->jobs, &record->of_owner);
}

static int place(struct node *node, const struct message *request, struct reader *body,
                 uint32_t flags, struct layout *layout)
{
    uint32_t size = read_u32(body);
    size_t count;
    members_flush(node);
    struct host_slots *hosts = members_select(node, body, request->daemon, &count);
    int error = BUGLE_ENOTFOUND;
    if (node->ending)
        error = fail(BUGLE_ENODAEMON, "the instance is stopping");
    else if (node->directory->last_number >= SHEPHERD_BIT - SPARE_NUMBERS)
        error = fail(BUGLE_ETOOBIG, "this instance has used up its job numbers: start a new one");
    else if (hosts && !body->failed)
        error = layout_place(layout, hosts, count, size,
                             flags & JOB_BY_NODE ? MAP_BY_NODE : MAP_BY_SLOT);
    free(hosts);
    return error;
}

void directory_take_submit(struct node *node, struct message *message, struct reader *body)
{
    struct directory *directory = node->directory;
    const char *name = read_string(body);
    uint32_t flags = read_u32(body);
    struct layout layout = {0};
    int error = place(node, message, body, flags, &layout);
    struct record *record = error ? NULL : record_create(directory, &layout, name);
    if (record && *name)
        error = registry_add(node, directory->registry, NAMES_OF_JOBS, name,
                             (bugle_name_t){record->number, 0}, reader_of(NULL, 0), &record->names);
    if (error) {
        if (!body->failed)
            message_refuse(node, message, error);
        if (record)
            record_destroy(directory, record);
        return;
    }
    record->flags = flags;
    record->launched = true;
    add_to_owner(directory, record, message->from);
    launch(node, record, 0, message->from);
    struct writer result = {0};
    write_u32(&result, record->number);
    write_u32(&result, record->layout.size);
    message_reply(node, message, &result);
}

/* ---- Ending ---- */

static void signal_ranks(struct node *node, struct record *record, uint32_t rank, int signal)
{
    struct writer body = {0};
    write_u32(&body, record->number);
    write_u32(&body, rank);
    write_int(&body, signal);
    record->ending |= signal == SIGNAL_END;
    if (rank == BUGLE_ALL_RANKS)
        tell_daemons(node, record, CONTROL_SIGNAL, &body);
    else
        message_send(node, layout_daemon(&record->layout, rank), CONTROL_SIGNAL, &body);
}

static void end_ranks(struct node *node, struct record *record)
{
    if (record->running && !record->ending)
        signal_ranks(node, record, BUGLE_ALL_RANKS, SIGNAL_END);
}

void directory_take_signal(struct node *node, struct message *message, struct reader *body)
{
    bugle_name_t target = read_name(body);
    int signal = read_int(body);
    body->failed |= signal == SIGNAL_END && !is_broadcast(target);
    struct record *record = body->failed ? NULL : find_running(node, message, target.job);
    if (!record)
        return;
    if (!is_broadcast(target) && target.rank >= record->layout.size) {
        message_refuse(node, message,
                       fail(BUGLE_ENOTFOUND, "job %u has no rank %u", target.job, target.rank));
        return;
    }
    signal_ranks(node, record, target.rank, signal);
    message_reply(node, message, NULL);
}

static void note_failure(struct node *node, struct record *record, uint32_t daemon, int wait_status,
                         const char *text)
{
    if (!record->failure.length) {
        write_int(&record->failure, wait_status);
        write_string(&record->failure, members_host(node, daemon));
        write_string(&record->failure, text);
    }
    if (!(record->flags & JOB_KEEP_GOING))
        end_ranks(node, record);
}

void directory_take_failure(struct node *node, struct message *message, struct reader *body)
{
    struct record *record = find_record(node, read_u32(body));
    int wait_status = read_int(body);
    const char *text = read_string(body);
    if (record && !body->failed)
        note_failure(node, record, message->daemon, wait_status, text);
}

static void announce(struct node *node, struct record *record)
{
    list_remove(&record->of_news);
    if (record->running && !record->ending)
        tell_daemons(node, record, CONTROL_RANKS_ENDED, &record->news);
    writer_free(&record->news);
}

/* Ordinary exits wait for the next tick, by when most jobs have ended altogether. */
void directory_take_rank_ended(struct node *node, struct message *message UNUSED,
                               struct reader *body)
{
    struct record *record = find_record(node, read_u32(body));
    uint32_t rank = read_u32(body);
    uint64_t round = read_u64(body);
    bool is_urgent = read_u32(body);
    if (body->failed || !record || record->announced == ANNOUNCED_RANKS)
        return;
    if (!record->news.length)
        write_u32(&record->news, record->number);
    write_u32(&record->news, rank);
    write_u64(&record->news, round);
    record->announced++;
    list_append(&node->directory->with_news, &record->of_news);
    if (is_urgent)
        announce(node, record);
}

void directory_tick(struct node *node)
{
    if (node->directory)
        LIST_EACH (record, &node->directory->with_news, struct record, of_news)
            announce(node, record);
}

bool directory_has_news(const struct directory *directory)
{
    return directory && !list_is_empty(&directory->with_news);
}

/* Once a job has ended and its owner needs it no more. Returns false if the record is gone. */
static bool retire(struct directory *directory, struct record *record)
{
    if (record->undrained || is_listed(&record->of_owner) || is_listed(&record->in_order))
        return true;
    if (!record->launched) {
        record_destroy(directory, record);
        return false;
    }
    list_append(&directory->history, &record->in_order);
    if (directory->history_count == HISTORY_JOBS)
        record_destroy(directory, LIST_PEEK(&directory->history, struct record, in_order));
    else
        directory->history_count++;
    return true;
}

/* Returns false if the record is gone. */
static bool advance(struct node *node, struct record *record, uint32_t index, enum stage stage)
{
    enum stage before = record->stages[index];
    if (stage <= before)
        return true;
    record->stages[index] = (uint8_t)stage;
    if (before == STAGE_RUNNING && --record->running == 0) {
        registry_remove_all(node->directory->registry, &record->names);
        messages_replay(node, &record->waits);
    }
    if (stage != STAGE_DRAINED || --record->undrained > 0)
        return true;
    struct writer body = {0};
    write_u32(&body, record->number);
    tell_daemons(node, record, CONTROL_JOB_END, &body);
    list_remove(&record->in_order);
    members_review_drains(node);
    return retire(node->directory, record);
}

void directory_take_progress(struct node *node, struct message *message, struct reader *body)
{
    struct record *record = find_record(node, read_u32(body));
    uint32_t index = record ? index_of(record->daemons, record->daemon_count, message->daemon) : 0;
    if (!record || index == record->daemon_count)
        return;
    if (record->stages[index] == STAGE_RUNNING)
        write_raw(&record->failures, body->next, body->left);
    advance(node, record, index,
            message->kind == CONTROL_JOB_EXITED ? STAGE_EXITED : STAGE_DRAINED);
}

static void lose_ranks(struct node *node, struct record *record, uint32_t daemon)
{
    uint32_t count, *ranks = must(layout_ranks(&record->layout, daemon, &count));
    for (uint32_t i = 0; i < count; i++) {
        write_u32(&record->failures, ranks[i]);
        write_int(&record->failures, STATUS_UNKNOWN);
    }
    free(ranks);
    note_failure(node, record, daemon, W_EXITCODE(EXIT_FAILURE, 0),
                 "the host is lost, with its ranks");
}

static void drop_lost_daemons(struct node *node, struct record *record)
{
    for (uint32_t i = 0; i < record->daemon_count; i++) {
        if (!tree_is_lost(&node->tree, record->daemons[i]))
            continue;
        if (record->stages[i] == STAGE_RUNNING)
            lose_ranks(node, record, record->daemons[i]);
        if (!advance(node, record, i, STAGE_DRAINED))
            return;
    }
}

void directory_tree_changed(struct node *node)
{
    LIST_EACH (record, &node->directory->in_order, struct record, in_order)
        drop_lost_daemons(node, record);
}

void directory_take_wait(struct node *node, struct message *message, struct reader *body)
{
    uint32_t number = read_u32(body);
    bool waits = read_u32(body);
    struct record *record = find_record(node, number);
    if (body->failed)
        return;
    if (!record) {
        refuse_for_no_job(node, message, number);
        return;
    }
    if (record->running) {
        if (waits)
            list_append(&record->waits, &message->place);
        else
            message_refuse(node, message, fail(BUGLE_ETIMEDOUT, "job %u is still running", number));
        return;
    }
    struct writer result = {0};
    bool is_owner = name_equal(message->from, record->owner);
    write_u32(&result, is_owner);
    write_raw(&result, record->failure.bytes, record->failure.length);
    message_reply(node, message, &result);
    if (is_owner) {
        list_remove(&record->of_owner);
        retire(node->directory, record);
    }
}

void directory_forget(struct node *node, bugle_name_t client)
{
    struct directory *directory = node->directory;
    struct owner *owner = TABLE_FIND(&directory->owners, key_of(name_number(client)), struct owner);
    registry_cancel(directory->registry, client, NULL);
    if (!owner)
        return;
    for (struct record *record; (record = LIST_TAKE(&owner->jobs, struct record, of_owner));) {
        end_ranks(node, record);
        retire(directory, record);
    }
    table_remove(&directory->owners, &owner->entry);
    free(owner);
}
