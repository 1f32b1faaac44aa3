#include "daemon/shepherd/pmi/server.h"

#include <stdio.h>
#include <uthash.h>

#include "daemon/shepherd/pmi/mapping.h"
#include "daemon/shepherd/pmi/message.h"
#include "util/memory.h"

/* With the NUL. */
enum { KEY_BYTES = 256, VALUE_BYTES = 1024, NUMBER_BYTES = 12 };

struct pair {
    UT_hash_handle hh;
    char *key, *value;
};

/* A request, as far as its answer needs it. */
struct call {
    struct session *session;
    const char *response;
    char *thread; /* a threaded PMI-2 client's mark, which the answer repeats */
};

struct session {
    struct pmi *pmi;
    uint32_t index, rank;
    int version;
    bool ended;
    struct writer input;
    struct call barrier, attribute; /* those that wait have a response */
    char *awaited_attribute;
    uint32_t programs; /* that this rank has finished, each with host attributes of its own */
};

struct pmi {
    const struct pmi_io *io;
    void *host;
    char *name;
    uint32_t size, count;
    struct session *sessions;
    struct pair *values, *job_attributes, *host_attributes;
    struct writer puts;       /* since the last barrier */
    uint32_t waiting, absent; /* ranks in the barrier, and ranks that will never enter it */
    bool exchanging;
};

/* ---- Keys and values ---- */

static const char *pairs_get(struct pair *pairs, const char *key)
{
    struct pair *pair;
    HASH_FIND_STR(pairs, key, pair);
    return pair ? pair->value : NULL;
}

static void pairs_set(struct pair **pairs, const char *key, const char *value)
{
    struct pair *pair;
    HASH_FIND_STR(*pairs, key, pair);
    if (!pair) {
        pair = NEW(struct pair);
        pair->key = text_copy(key);
        HASH_ADD_KEYPTR(hh, *pairs, pair->key, (unsigned)strlen(key), pair);
    }
    free(pair->value);
    pair->value = text_copy(value);
}

static void pairs_destroy(struct pair *pairs)
{
    struct pair *pair = pairs;
    HASH_CLEAR(hh, pairs);
    for (struct pair *next; pair; pair = next) {
        next = pair->hh.next;
        free(pair->key);
        free(pair->value);
        free(pair);
    }
}

/* ---- Answers ---- */

#define FIELDS(...) ((const struct pmi_field[]){__VA_ARGS__, {NULL, NULL}})
#define NUMBER(value) as_text((char[NUMBER_BYTES]){0}, value)

static const char *as_text(char text[NUMBER_BYTES], uint32_t number)
{
    snprintf(text, NUMBER_BYTES, "%u", number);
    return text;
}

/* With a `problem`, which PMI-1 needs to be one word, the answer is a refusal. */
static void answer(const struct call *call, const char *problem, const struct pmi_field *fields)
{
    const struct session *session = call->session;
    struct pmi_message message = {0};
    struct writer bytes = {0};
    pmi_add(&message, "cmd", call->response);
    pmi_add(&message, "thrid", call->thread);
    pmi_add(&message, "rc", problem ? "-1" : "0");
    pmi_add(&message, session->version == 1 ? "msg" : "errmsg", problem);
    for (; fields && fields->name; fields++)
        pmi_add(&message, fields->name, fields->value);
    pmi_format(session->version, &bytes, &message);
    session->pmi->io->send(session->pmi->host, session->index,
                           must(bytes.failed ? NULL : bytes.bytes), bytes.length);
    writer_free(&bytes);
}

static void answer_with_value(const struct call *call, const char *value)
{
    if (call->session->version == 1)
        answer(call, value ? NULL : "key_not_found", FIELDS({"value", value}));
    else
        answer(call, NULL, FIELDS({"found", value ? "TRUE" : "FALSE"}, {"value", value}));
}

static void defer(struct call *kept, const struct call *call)
{
    *kept =
        (struct call){call->session, call->response, call->thread ? text_copy(call->thread) : NULL};
}

static void forget(struct call *kept)
{
    free(kept->thread);
    *kept = (struct call){0};
}

static void abort_job(struct session *session, int exit_status, char *text)
{
    session->ended = true;
    session->pmi->io->abort(session->pmi->host, session->index, exit_status, text);
    free(text);
}

/* ---- The barrier ---- */

static struct session *first_waiting(const struct pmi *pmi)
{
    struct session *session = pmi->sessions;
    while (!session->barrier.response)
        session++;
    return session;
}

/* A barrier that a rank has missed cannot succeed, and MPI cannot go on without it. */
static void review_barrier(struct pmi *pmi)
{
    if (!pmi->waiting || pmi->exchanging || (!pmi->absent && pmi->waiting < pmi->count))
        return;
    pmi->exchanging = true;
    if (!pmi->absent) {
        pmi->io->exchange(pmi->host, &pmi->puts);
        writer_free(&pmi->puts);
        return;
    }
    const struct session *absent = pmi->sessions;
    while (!absent->ended || absent->barrier.response)
        absent++;
    abort_job(
        first_waiting(pmi), EXIT_FAILURE,
        text_format("cannot pass a PMI barrier: rank %u ended without entering it", absent->rank));
}

void pmi_take_share(struct pmi *pmi, struct reader share)
{
    while (share.left && !share.failed) {
        const char *key = read_string(&share), *value = read_string(&share);
        pairs_set(&pmi->values, key, value);
    }
}

void pmi_release(struct pmi *pmi, const char *problem)
{
    if (problem) {
        abort_job(first_waiting(pmi), EXIT_FAILURE,
                  text_format("cannot pass a PMI barrier: %s", problem));
        return;
    }
    for (struct session *session = pmi->sessions; session < pmi->sessions + pmi->count; session++) {
        pmi->absent += session->ended;
        answer(&session->barrier, NULL, NULL);
        forget(&session->barrier);
    }
    pmi->waiting = 0;
    pmi->exchanging = false;
}

/* ---- Requests ---- */

typedef void handler(struct pmi *pmi, const struct call *call, const struct pmi_message *request);

static const char *field(const struct pmi_message *request, const char *name)
{
    const char *value = pmi_get(request, name);
    return value ? value : "";
}

static void take_init(struct pmi *pmi UNUSED, const struct call *call,
                      const struct pmi_message *request)
{
    bool wants_2 = strcmp(field(request, "pmi_version"), "2") == 0;
    answer(call, NULL,
           FIELDS({"pmi_version", wants_2 ? "2" : "1"}, {"pmi_subversion", wants_2 ? "0" : "1"}));
    call->session->version = wants_2 ? 2 : 1;
}

static void take_fullinit(struct pmi *pmi, const struct call *call,
                          const struct pmi_message *request UNUSED)
{
    answer(call, NULL,
           FIELDS({"pmi-version", "2"}, {"pmi-subversion", "0"},
                  {"rank", NUMBER(call->session->rank)}, {"size", NUMBER(pmi->size)},
                  {"appnum", "0"}, {"debugged", "FALSE"}, {"pmiverbose", "FALSE"}));
}

/* The next program that a rank's script runs starts afresh. */
static void take_finalize(struct pmi *pmi UNUSED, const struct call *call,
                          const struct pmi_message *request UNUSED)
{
    answer(call, NULL, NULL);
    call->session->version = 1;
    call->session->programs++;
}

static void take_maxes(struct pmi *pmi UNUSED, const struct call *call,
                       const struct pmi_message *request UNUSED)
{
    answer(call, NULL,
           FIELDS({"kvsname_max", NUMBER(KEY_BYTES)}, {"keylen_max", NUMBER(KEY_BYTES)},
                  {"vallen_max", NUMBER(VALUE_BYTES)}));
}

static void take_appnum(struct pmi *pmi UNUSED, const struct call *call,
                        const struct pmi_message *request UNUSED)
{
    answer(call, NULL, FIELDS({"appnum", "0"}));
}

static void take_universe(struct pmi *pmi, const struct call *call,
                          const struct pmi_message *request UNUSED)
{
    answer(call, NULL, FIELDS({"size", NUMBER(pmi->size)}));
}

static void take_job_name(struct pmi *pmi, const struct call *call,
                          const struct pmi_message *request UNUSED)
{
    answer(call, NULL, FIELDS({call->session->version == 1 ? "kvsname" : "jobid", pmi->name}));
}

/* Returns false, having refused the request, if the pair is too long. */
static bool store(struct pair **pairs, const char *key, const struct call *call,
                  const struct pmi_message *request)
{
    const char *value = field(request, "value");
    bool fits = *key && strlen(key) < KEY_BYTES && strlen(value) <= VALUE_BYTES;
    if (fits)
        pairs_set(pairs, key, value);
    answer(call, fits ? NULL : "bad_length_of_key_or_value", NULL);
    return fits;
}

static void take_put(struct pmi *pmi, const struct call *call, const struct pmi_message *request)
{
    if (pmi->puts.length > BUGLE_MAX_VALUE_BYTES - PMI_MESSAGE_MAX_BYTES) {
        answer(call, "a_host_may_put_16_MiB_between_barriers", NULL);
    } else if (store(&pmi->values, field(request, "key"), call, request)) {
        write_string(&pmi->puts, field(request, "key"));
        write_string(&pmi->puts, field(request, "value"));
    }
}

static void take_get(struct pmi *pmi, const struct call *call, const struct pmi_message *request)
{
    const char *job = field(request, call->session->version == 1 ? "kvsname" : "jobid");
    const char *key = field(request, "key"), *value = pairs_get(pmi->values, key);
    if (*job && strcmp(job, pmi->name) != 0)
        answer(call, "only_the_own_job_can_be_read", NULL);
    else
        answer_with_value(call, value ? value : pairs_get(pmi->job_attributes, key));
}

static void take_barrier(struct pmi *pmi, const struct call *call,
                         const struct pmi_message *request UNUSED)
{
    if (call->session->barrier.response) {
        answer(call, "already_in_a_barrier", NULL);
        return;
    }
    defer(&call->session->barrier, call);
    pmi->waiting++;
    review_barrier(pmi);
}

static void take_job_attribute(struct pmi *pmi, const struct call *call,
                               const struct pmi_message *request)
{
    answer_with_value(call, pairs_get(pmi->job_attributes, field(request, "key")));
}

static char *host_key(const struct call *call, const struct pmi_message *request)
{
    return text_format("%u %s", call->session->programs, field(request, "key"));
}

/* An attribute cannot come once every rank here has ended or waits for one. */
static void review_attributes(struct pmi *pmi)
{
    bool may_come = false;
    for (struct session *session = pmi->sessions; session < pmi->sessions + pmi->count; session++) {
        const char *value = session->attribute.response
                                ? pairs_get(pmi->host_attributes, session->awaited_attribute)
                                : NULL;
        if (value) {
            answer_with_value(&session->attribute, value);
            forget(&session->attribute);
        }
        may_come |= !session->ended && !session->attribute.response;
    }
    for (uint32_t i = 0; !may_come && i < pmi->count; i++)
        if (pmi->sessions[i].attribute.response) {
            answer_with_value(&pmi->sessions[i].attribute, NULL);
            forget(&pmi->sessions[i].attribute);
        }
}

static void take_host_put(struct pmi *pmi, const struct call *call,
                          const struct pmi_message *request)
{
    char *key = host_key(call, request);
    if (store(&pmi->host_attributes, key, call, request))
        review_attributes(pmi);
    free(key);
}

static void take_host_get(struct pmi *pmi, const struct call *call,
                          const struct pmi_message *request)
{
    struct session *session = call->session;
    char *key = host_key(call, request);
    if (strcasecmp(field(request, "wait"), "TRUE") != 0 || session->attribute.response) {
        answer_with_value(call, pairs_get(pmi->host_attributes, key));
        free(key);
        return;
    }
    defer(&session->attribute, call);
    free(session->awaited_attribute);
    session->awaited_attribute = key;
    review_attributes(pmi);
}

static const char *service(const struct call *call, const struct pmi_message *request)
{
    return field(request, call->session->version == 1 ? "service" : "name");
}

static void take_publish(struct pmi *pmi, const struct call *call,
                         const struct pmi_message *request)
{
    bool done = pmi->io->publish(pmi->host, service(call, request), field(request, "port"));
    answer(call, done ? NULL : "name_is_taken", NULL);
}

static void take_unpublish(struct pmi *pmi, const struct call *call,
                           const struct pmi_message *request)
{
    answer(call,
           pmi->io->publish(pmi->host, service(call, request), NULL) ? NULL : "name_not_found",
           NULL);
}

/* Slurm's client reads the port from "value", and MPICH's from "port". */
static void take_lookup(struct pmi *pmi, const struct call *call, const struct pmi_message *request)
{
    char *port = pmi->io->look_up(pmi->host, service(call, request));
    if (!port || strlen(port) > VALUE_BYTES)
        answer(call, port ? "port_is_too_long" : "name_not_found", NULL);
    else
        answer(call, NULL,
               FIELDS({"found", "TRUE"}, {"port", port},
                      {"value", call->session->version == 2 ? port : NULL}));
    free(port);
}

/* Several programs make several messages, and one answer. */
static void take_spawn(struct pmi *pmi UNUSED, const struct call *call,
                       const struct pmi_message *request)
{
    if (strcmp(field(request, "spawnssofar"), field(request, "totspawns")) == 0)
        answer(call, "not_supported", NULL);
}

static void take_abort(struct pmi *pmi UNUSED, const struct call *call,
                       const struct pmi_message *request)
{
    const char *code = pmi_get(request, "exitcode"), *why = field(request, "msg");
    int exit_status = code ? (uint8_t)strtol(code, NULL, 10) : 0;
    abort_job(call->session, exit_status ? exit_status : EXIT_FAILURE,
              code ? text_format("aborted the job with code %.16s", code)
                   : text_format("aborted the job%s%.200s", *why ? ": " : "", why));
}

static const struct command {
    const char *request, *response;
    handler *take;
} commands_1[] = {{"init", "response_to_init", take_init},
                  {"finalize", "finalize_ack", take_finalize},
                  {"abort", NULL, take_abort},
                  {"get_maxes", "maxes", take_maxes},
                  {"get_appnum", "appnum", take_appnum},
                  {"get_universe_size", "universe_size", take_universe},
                  {"get_my_kvsname", "my_kvsname", take_job_name},
                  {"put", "put_result", take_put},
                  {"get", "get_result", take_get},
                  {"barrier_in", "barrier_out", take_barrier},
                  {"publish_name", "publish_result", take_publish},
                  {"unpublish_name", "unpublish_result", take_unpublish},
                  {"lookup_name", "lookup_result", take_lookup},
                  {"spawn", "spawn_result", take_spawn},
                  {0}},
  commands_2[] = {{"fullinit", "fullinit-response", take_fullinit},
                  {"finalize", "finalize-response", take_finalize},
                  {"abort", NULL, take_abort},
                  {"job-getid", "job-getid-response", take_job_name},
                  {"kvs-put", "kvs-put-response", take_put},
                  {"kvs-get", "kvs-get-response", take_get},
                  {"kvs-fence", "kvs-fence-response", take_barrier},
                  {"info-getjobattr", "info-getjobattr-response", take_job_attribute},
                  {"info-putnodeattr", "info-putnodeattr-response", take_host_put},
                  {"info-getnodeattr", "info-getnodeattr-response", take_host_get},
                  {"name-publish", "name-publish-response", take_publish},
                  {"name-unpublish", "name-unpublish-response", take_unpublish},
                  {"name-lookup", "name-lookup-response", take_lookup},
                  {0}};

static void dispatch(struct session *session, const struct pmi_message *request)
{
    const char *name = field(request, "cmd");
    const struct command *command = session->version == 1 ? commands_1 : commands_2;
    while (command->request && strcmp(command->request, name) != 0)
        command++;
    struct call call = {session, command->response, (char *)pmi_get(request, "thrid")};
    if (command->take) {
        command->take(session->pmi, &call, request);
        return;
    }
    char *response = text_format(session->version == 1 ? "%.64s_result" : "%.64s-response", name);
    call.response = response;
    answer(&call, "not_supported", NULL);
    free(response);
}

void pmi_input(struct pmi *pmi, uint32_t index, const void *bytes, size_t length)
{
    struct session *session = &pmi->sessions[index];
    struct writer *input = &session->input;
    size_t done = 0;
    write_raw(input, bytes, session->ended ? 0 : length);
    if (input->failed)
        out_of_memory();
    while (!session->ended && done < input->length) {
        struct pmi_message request;
        ssize_t span = pmi_parse(session->version, (char *)input->bytes + done,
                                 input->length - done, &request);
        if (span < 0)
            abort_job(session, EXIT_FAILURE,
                      text_copy("wrote something that is not PMI to PMI_FD"));
        if (span <= 0)
            break;
        dispatch(session, &request);
        done += (size_t)span;
    }
    writer_consume(input, done);
}

void pmi_rank_ended(struct pmi *pmi, uint32_t index)
{
    struct session *session = &pmi->sessions[index];
    if (session->ended)
        return;
    session->ended = true;
    pmi->absent += !session->barrier.response;
    review_attributes(pmi);
    review_barrier(pmi);
}

/* ---- Life ---- */

struct pmi *pmi_create(const struct pmi_job *job, const struct pmi_io *io, void *host)
{
    struct pmi *pmi = NEW(struct pmi);
    *pmi = (struct pmi){io,
                        host,
                        text_copy(job->name),
                        job->layout->size,
                        job->count,
                        .sessions = NEW_ARRAY(struct session, job->count)};
    for (uint32_t i = 0; i < job->count; i++)
        pmi->sessions[i] = (struct session){pmi, i, job->ranks[i], .version = 1};
    char *mapping = pmi_mapping(job->layout, VALUE_BYTES);
    if (mapping)
        pairs_set(&pmi->job_attributes, "PMI_process_mapping", mapping);
    pairs_set(&pmi->job_attributes, "universeSize", NUMBER(pmi->size));
    free(mapping);
    return pmi;
}

void pmi_destroy(struct pmi *pmi)
{
    for (struct session *session = pmi->sessions; session < pmi->sessions + pmi->count; session++) {
        writer_free(&session->input);
        forget(&session->barrier);
        forget(&session->attribute);
        free(session->awaited_attribute);
    }
    pairs_destroy(pmi->values);
    pairs_destroy(pmi->job_attributes);
    pairs_destroy(pmi->host_attributes);
    writer_free(&pmi->puts);
    free(pmi->sessions);
    free(pmi->name);
    free(pmi);
}
