/* The public calls that ask daemons about jobs, keys and published names. */
#include <stdlib.h>

#include "libclient/request.h"
#include "rml/layout.h"

struct bugle_job {
    struct writer reply; /* holds the strings */
    const char *name, **hosts;
    struct layout layout;
    uint32_t *daemons, daemon_count;
};

static int null_result(void)
{
    return fail(BUGLE_EINVAL, "the place for the result is NULL");
}

static int ask_root(bugle_t *b, enum control kind, struct writer *body, struct writer *result)
{
    return request_call(b, ROOT_DAEMON, kind, body, REQUEST_TIMEOUT_MS, result);
}

int bugle_ping(bugle_t *b, bugle_name_t peer, int timeout_ms, uint64_t *nanoseconds)
{
    struct writer body = {0};
    uint64_t began_ns = clock_ns();
    write_name(&body, peer);
    int error = request_call(b, OWN_DAEMON, REQUEST_PING, &body,
                             timeout_ms < 0 ? REQUEST_TIMEOUT_MS : timeout_ms, NULL);
    if (nanoseconds)
        *nanoseconds = error ? 0 : clock_ns() - began_ns;
    return error;
}

int bugle_job_list(bugle_t *b, uint32_t **jobs, size_t *count)
{
    struct writer result = {0};
    int error = jobs && count ? ask_root(b, REQUEST_LIST, NULL, &result) : null_result();
    if (error)
        return error;
    *jobs = (uint32_t *)(void *)result.bytes;
    *count = result.length / sizeof **jobs;
    for (size_t i = 0; i < *count; i++)
        (*jobs)[i] = le32toh((*jobs)[i]);
    return 0;
}

/* Leaves the owner in `owner`, and the value in `result`. */
static int look_up(bugle_t *b, enum control kind, const char *name, int timeout_ms,
                   bugle_name_t *owner, struct writer *result)
{
    struct writer body = {0};
    int error = request_check_key(name, "name");
    if (error)
        return error;
    write_string(&body, name);
    write_u32(&body, timeout_ms != 0);
    error = request_call(b, ROOT_DAEMON, kind, &body, timeout_ms ? timeout_ms : REQUEST_TIMEOUT_MS,
                         result);
    if (error == BUGLE_ETIMEDOUT && timeout_ms)
        return fail(error, "the name \"%s\" did not appear in %d ms", name, timeout_ms);
    if (error)
        return error;
    *owner = load_name(result->bytes);
    writer_consume(result, NAME_BYTES);
    result->bytes[result->length] = '\0';
    return 0;
}

int bugle_job_find(bugle_t *b, const char *name, int timeout_ms, uint32_t *job)
{
    struct writer result = {0};
    bugle_name_t owner = {0};
    int error = job ? look_up(b, REQUEST_FIND, name, timeout_ms, &owner, &result) : null_result();
    if (!error)
        *job = owner.job;
    writer_free(&result);
    return error;
}

int bugle_lookup(bugle_t *b, const char *name, int timeout_ms, bugle_name_t *publisher,
                 void **value, size_t *length)
{
    struct writer result = {0};
    bugle_name_t owner = {0};
    int error = look_up(b, REQUEST_LOOKUP, name, timeout_ms, &owner, &result);
    if (publisher)
        *publisher = owner;
    if (length)
        *length = result.length;
    if (value)
        *value = result.bytes;
    else
        writer_free(&result);
    return error;
}

static int tell_root_of(bugle_t *b, enum control kind, const char *name, const void *value,
                        size_t length)
{
    struct writer body = {0};
    int error = request_check_key(name, "name");
    if (error || (error = request_check_value(value, length)))
        return error;
    write_string(&body, name);
    write_raw(&body, value, length);
    return ask_root(b, kind, &body, NULL);
}

int bugle_publish(bugle_t *b, const char *name, const void *value, size_t length)
{
    return tell_root_of(b, REQUEST_PUBLISH, name, value, length);
}

int bugle_unpublish(bugle_t *b, const char *name)
{
    return tell_root_of(b, REQUEST_UNPUBLISH, name, NULL, 0);
}

/* One block: the pointers, a NULL, and then the strings. */
static char **copy_keys(const struct writer *result, size_t *count)
{
    struct reader keys = reader_of(result->bytes, result->length);
    for (*count = 0; keys.left && !keys.failed; ++*count)
        read_string(&keys);
    char **copy = calloc(1, (*count + 1) * sizeof *copy + result->length);
    if (!copy)
        return NULL;
    char *text = (char *)(copy + *count + 1);
    keys = reader_of(result->bytes, result->length);
    for (size_t i = 0; i < *count; i++) {
        copy[i] = text;
        text = stpcpy(text, read_string(&keys)) + 1;
    }
    return copy;
}

int bugle_keys(bugle_t *b, bugle_name_t owner, char ***keys, size_t *count)
{
    struct writer body = {0}, result = {0};
    if (!keys || !count)
        return null_result();
    write_name(&body, owner);
    int error = request_call(b, OWN_DAEMON, REQUEST_KEYS, &body, REQUEST_TIMEOUT_MS, &result);
    if (!error && !(*keys = copy_keys(&result, count)))
        error = fail_plainly(BUGLE_ENOMEM);
    writer_free(&result);
    return error;
}

int bugle_job_describe(bugle_t *b, uint32_t job, bugle_job_t **description)
{
    struct writer body = {0};
    if (!description)
        return null_result();
    bugle_job_t *made = calloc(1, sizeof *made);
    if (!made)
        return fail_plainly(BUGLE_ENOMEM);
    write_u32(&body, job);
    int error = ask_root(b, REQUEST_DESCRIBE, &body, &made->reply);
    if (!error) {
        struct reader reply = reader_of(made->reply.bytes, made->reply.length);
        made->name = read_string(&reply);
        read_layout(&reply, &made->layout);
        made->hosts = read_strings(&reply);
        made->daemons = layout_daemons(&made->layout, &made->daemon_count);
        if (reply.failed || !made->daemons)
            error = fail_plainly(BUGLE_ENOMEM);
    }
    if (error)
        bugle_job_free(made);
    *description = error ? NULL : made;
    return error;
}

void bugle_job_free(bugle_job_t *description)
{
    if (!description)
        return;
    writer_free(&description->reply);
    layout_clear(&description->layout);
    free(description->hosts);
    free(description->daemons);
    free(description);
}

const char *bugle_job_name(const bugle_job_t *description)
{
    return description ? description->name : "";
}

uint32_t bugle_job_size(const bugle_job_t *description)
{
    return description ? description->layout.size : 0;
}

uint32_t bugle_job_host_count(const bugle_job_t *description)
{
    return description ? description->daemon_count : 0;
}

const char *bugle_job_host(const bugle_job_t *description, uint32_t index)
{
    return index < bugle_job_host_count(description) ? description->hosts[index] : NULL;
}

const char *bugle_job_host_of(const bugle_job_t *description, uint32_t rank)
{
    if (!description)
        return NULL;
    return bugle_job_host(description, index_of(description->daemons, description->daemon_count,
                                                layout_daemon(&description->layout, rank)));
}
