#include "libclient/receive.h"

#include <stdlib.h>

#include "libclient/gone.h"
#include "libclient/inbound.h"

enum { SHORT_MESSAGE_BYTES = 512 };

/* ---- Stored messages ---- */

/* Bytes that a receive may take over end with a spare NUL, so that text needs no copying. */
static uint8_t *allocate_bytes(struct engine *engine, size_t length)
{
    uint8_t *bytes = malloc(length + 1);
    engine->starved |= !bytes;
    if (bytes)
        bytes[length] = '\0';
    return bytes;
}

struct stored *stored_create(struct engine *engine, bugle_name_t from, uint64_t tag, size_t length)
{
    bool is_short = length <= SHORT_MESSAGE_BYTES;
    struct stored *stored = malloc(sizeof *stored + (is_short ? length : 0));
    if (stored) {
        *stored = (struct stored){.match = {.from = from, .tag = tag}, .length = length};
        stored->bytes = is_short ? stored->short_bytes : allocate_bytes(engine, length);
        if (stored->bytes)
            return stored;
    }
    free(stored);
    engine->starved = true;
    return NULL;
}

void stored_destroy(struct stored *stored)
{
    if (stored && stored->bytes != stored->short_bytes)
        free(stored->bytes);
    free(stored);
}

/* A message waits for anyone, unless a persistent receive that is busy has the first claim. */
static void keep(struct engine *engine, struct stored *stored, struct receive *claimant)
{
    if (!stored->match.arrival)
        stored->match.arrival = ++engine->arrivals;
    engine->unmatched_bytes += stored_cost(stored->length);
    if (claimant)
        list_append(&claimant->backlog, &stored->of_backlog);
    else
        matcher_add_message(&engine->matcher, &stored->match);
}

static void stop_counting(struct engine *engine, const struct stored *stored)
{
    engine->unmatched_bytes -= stored_cost(stored->length);
    engine->review_held = true;
}

/* ---- Completing ---- */

static bool is_persistent(const struct receive *receive)
{
    return receive->flags & BUGLE_PERSISTENT;
}

static void unpost(struct engine *engine, struct receive *receive)
{
    if (!is_listed(&receive->of_source))
        return;
    list_remove(&receive->of_source);
    matcher_remove_receive(&engine->matcher, &receive->match);
}

void receive_deliver_in_place(struct engine *engine, struct receive *receive, bugle_name_t from,
                              uint64_t tag, size_t length)
{
    size_t room = receive->flags & BUGLE_ALLOCATE ? length : receive->operation.length;
    receive->operation.status =
        (bugle_status_t){.peer = from, .tag = tag, .length = length, .received = MIN(length, room)};
    if (!is_persistent(receive))
        unpost(engine, receive);
    operation_complete(engine, &receive->operation, length > room ? BUGLE_ETRUNCATED : 0);
}

/* Without `bytes`, the receive has taken them over already. */
static void fill(struct engine *engine, struct receive *receive, bugle_name_t from, uint64_t tag,
                 const uint8_t *bytes, size_t length)
{
    if (receive->sponsored)
        inbound_drop_sponsor(engine, receive->sponsored);
    if (bytes && !(receive->flags & BUGLE_ALLOCATE)) {
        cursor_scatter(&(struct cursor){receive->operation.iov, 0}, bytes,
                       MIN(length, receive->operation.length));
    } else if (bytes) {
        receive->allocated = (struct iovec){allocate_bytes(engine, length), length};
        if (!receive->allocated.iov_base)
            return;
        memcpy(receive->allocated.iov_base, bytes, length);
    }
    receive_deliver_in_place(engine, receive, from, tag, length);
}

/* Destroys the message, unless the receive only peeks. */
static void fill_from(struct engine *engine, struct receive *receive, struct stored *stored)
{
    const uint8_t *bytes = stored->bytes;
    bool peeks = receive->flags & BUGLE_PEEK;
    if (receive->flags & BUGLE_ALLOCATE && !peeks && bytes != stored->short_bytes) {
        receive->allocated = (struct iovec){stored->bytes, stored->length};
        stored->bytes = NULL;
        bytes = NULL;
    }
    fill(engine, receive, stored->match.from, stored->match.tag, bytes, stored->length);
    if (!peeks)
        stored_destroy(stored);
}

void receive_deliver_stored(struct engine *engine, struct stored *stored)
{
    for (;;) {
        struct receive *receive = receive_find(engine, stored->match.from, stored->match.tag);
        if (!receive || receive->operation.done || engine->starved) {
            keep(engine, stored, receive);
            return;
        }
        bool peeks = receive->flags & BUGLE_PEEK;
        fill_from(engine, receive, stored);
        if (!peeks)
            return;
    }
}

void receive_deliver(struct engine *engine, struct receive *first, bugle_name_t from, uint64_t tag,
                     const uint8_t *bytes, size_t length)
{
    if (first && !first->operation.done && !(first->flags & BUGLE_PEEK)) {
        fill(engine, first, from, tag, bytes, length);
        return;
    }
    struct stored *stored = stored_create(engine, from, tag, length);
    if (!stored)
        return;
    memcpy(stored->bytes, bytes, length);
    if (first)
        receive_deliver_stored(engine, stored);
    else
        keep(engine, stored, NULL);
}

/* ---- Ending ---- */

static void complete_empty(struct engine *engine, struct receive *receive, int error)
{
    receive->operation.status =
        (bugle_status_t){.peer = receive->match.pattern.from, .tag = receive->match.pattern.tag};
    if (error == BUGLE_ESTUCK)
        receive->operation.status.tag = receive->source->stuck_tag;
    receive->ended = true;
    operation_complete(engine, &receive->operation, error);
}

/* What a cancelled receive had claimed is anyone's again. Other ends let it finish its backlog. */
static void end(struct engine *engine, struct receive *receive, int error)
{
    unpost(engine, receive);
    if (receive->sponsored)
        inbound_drop_sponsor(engine, receive->sponsored);
    receive->end_error = error;
    if (!receive->operation.done)
        complete_empty(engine, receive, error);
    if (!is_persistent(receive))
        return;
    if (error != BUGLE_ECANCELED && !receive->ended) {
        list_append(&engine->ending_receives, &receive->of_ending);
        return;
    }
    list_remove(&receive->of_ending);
    for (struct stored *stored;
         (stored = LIST_TAKE(&receive->backlog, struct stored, of_backlog));) {
        stop_counting(engine, stored);
        receive_deliver_stored(engine, stored);
    }
}

static bool take_from_backlog(struct engine *engine, struct receive *receive)
{
    struct stored *stored = LIST_TAKE(&receive->backlog, struct stored, of_backlog);
    if (!stored)
        return false;
    uint64_t arrival = stored->match.arrival;
    stop_counting(engine, stored);
    fill_from(engine, receive, stored);
    if (receive->operation.done) {
        receive->operation.brings = arrival;
        engine->backlogs_due++;
    }
    return true;
}

bool receive_continue(struct engine *engine, struct receive *receive)
{
    if (!is_persistent(receive) || receive->ended)
        return false;
    receive->operation.done = false;
    engine->review_held = true;
    if (take_from_backlog(engine, receive) && receive->operation.done)
        return true;
    if (receive->end_error) {
        list_remove(&receive->of_ending);
        complete_empty(engine, receive, receive->end_error);
    }
    return true;
}

static bool is_chosen(const struct receive *receive, const bugle_t *handle,
                      const bugle_match_t *pattern)
{
    return (!handle || receive->operation.handle == handle) &&
           (!pattern || (receive->operation.ending &&
                         memcmp(pattern, &receive->match.pattern, sizeof *pattern) == 0));
}

static struct list *receives_of(struct engine *engine, struct peer *source)
{
    return source ? &source->receives : &engine->any_source;
}

/* All leave the matcher first, so that none takes a message that another gives back. */
static void choose(struct engine *engine, struct peer *source, const bugle_t *handle,
                   const bugle_match_t *pattern, struct list *chosen)
{
    LIST_EACH (receive, receives_of(engine, source), struct receive, of_source)
        if (is_chosen(receive, handle, pattern)) {
            unpost(engine, receive);
            list_append(chosen, &receive->of_ending);
        }
}

static bugle_name_t source_name(const bugle_match_t *pattern)
{
    return pattern->from.rank == BUGLE_ANY_RANK ? all_ranks(pattern->from.job) : pattern->from;
}

void receives_cancel(struct engine *engine, const bugle_t *handle, const bugle_match_t *pattern,
                     int error)
{
    struct list chosen;
    list_init(&chosen);
    LIST_EACH (receive, &engine->ending_receives, struct receive, of_ending)
        if (error == BUGLE_ECANCELED && is_chosen(receive, handle, pattern)) {
            list_remove(&receive->of_ending);
            list_append(&chosen, &receive->of_ending);
        }
    choose(engine, pattern ? peer_find(engine, source_name(pattern)) : NULL, handle, pattern,
           &chosen);
    if (!pattern)
        TABLE_EACH (peer, &engine->peers, struct peer)
            choose(engine, peer, handle, NULL, &chosen);
    for (struct receive *receive; (receive = LIST_TAKE(&chosen, struct receive, of_ending));)
        end(engine, receive, error);
}

void receives_fail(struct engine *engine, struct peer *source, int error, bool persistent_too)
{
    LIST_EACH (receive, &source->receives, struct receive, of_source)
        if (persistent_too || !is_persistent(receive))
            end(engine, receive, error);
}

void receives_destroy(struct engine *engine)
{
    const bugle_match_t everything = {BUGLE_ANY, 0, UINT64_MAX};
    for (struct match_message *match;
         (match = matcher_find_message(&engine->matcher, &everything));) {
        matcher_remove_message(&engine->matcher, match);
        stored_destroy(OWNER(match, struct stored, match));
    }
    matcher_destroy(&engine->matcher);
}

/* ---- Posting ---- */

static struct stored *find_waiting(struct engine *engine, const struct receive *receive)
{
    struct match_message *match = matcher_find_message(&engine->matcher, &receive->match.pattern);
    return match ? OWNER(match, struct stored, match) : NULL;
}

static void claim_waiting(struct engine *engine, struct receive *receive)
{
    list_init(&receive->backlog);
    receive->of_ending = (struct list){0};
    for (struct stored *stored; (stored = find_waiting(engine, receive));) {
        matcher_remove_message(&engine->matcher, &stored->match);
        list_append(&receive->backlog, &stored->of_backlog);
    }
    take_from_backlog(engine, receive);
}

static bool take_waiting(struct engine *engine, struct receive *receive)
{
    struct stored *stored = find_waiting(engine, receive);
    if (stored && !(receive->flags & BUGLE_PEEK)) {
        matcher_remove_message(&engine->matcher, &stored->match);
        stop_counting(engine, stored);
    }
    if (stored)
        fill_from(engine, receive, stored);
    if (stored && !receive->operation.done)
        complete_empty(engine, receive, BUGLE_ENOMEM);
    return stored;
}

static void check_source(struct engine *engine, struct receive *receive)
{
    struct peer *source = receive->source;
    if (source->gone || source->group->gone)
        end(engine, receive, BUGLE_EPEERLOST);
    else if (source != source->group)
        gone_watch(engine, source);
    else if (source->name.job != DAEMON_JOB)
        gone_review_group(engine, source);
}

int receive_post(struct engine *engine, struct receive *receive)
{
    const bugle_match_t *pattern = &receive->match.pattern;
    receive->allocated = (struct iovec){0};
    receive->source = receive->sponsored = NULL;
    receive->of_source = receive->of_ending = (struct list){0};
    receive->end_error = 0;
    receive->ended = false;
    if (!is_persistent(receive) && !list_is_empty(&engine->matcher.messages) &&
        take_waiting(engine, receive))
        return 0;
    if (pattern->from.job != ANY_JOB && !(receive->source = peer_get(engine, source_name(pattern))))
        return BUGLE_ENOMEM;
    if (matcher_add_receive(&engine->matcher, &receive->match) < 0)
        return fail_plainly(BUGLE_ENOMEM);
    list_append(receives_of(engine, receive->source), &receive->of_source);
    engine->review_held = true;
    if (is_persistent(receive))
        claim_waiting(engine, receive);
    if (receive->source)
        check_source(engine, receive);
    return 0;
}

static int describe(const struct engine *engine, const struct receive *receive, int error)
{
    const bugle_status_t *status = &receive->operation.status;
    if (error == engine->error)
        return engine_describe_break(engine);
    if (error == BUGLE_ETRUNCATED)
        return fail(error, "a message of %zu bytes from rank %u of job %u found room for only %zu",
                    status->length, status->peer.rank, status->peer.job, status->received);
    if (error == BUGLE_ETIMEDOUT) /* Polling is frequent, so this takes no formatting. */
        return fail(error, "no matching message came in time");
    return receive->source ? peer_fail(receive->source, error) : fail_plainly(error);
}

int receive_and_wait(struct engine *engine, struct receive *receive, int timeout_ms)
{
    struct operation *operation = &receive->operation;
    int error = receive_post(engine, receive);
    if (error)
        return error;
    if (!operation->done) {
        unsigned unheld = 0, *holders = receive->source ? &receive->source->holders : &unheld;
        ++*holders;
        error = engine_wait(
            engine, &(struct wait){operation->handle, &operation->done, .timeout_ms = timeout_ms});
        --*holders;
    }
    if (!operation->done)
        end(engine, receive, error);
    return operation->status.error ? describe(engine, receive, operation->status.error) : 0;
}
