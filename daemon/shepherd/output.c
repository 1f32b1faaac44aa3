#include "daemon/shepherd/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/list.h"

enum {
    READ_BYTES = 64 * KIB,
    LINE_MAX_BYTES = MIB, /* a longer line is sent in parts */
    UNSENT_MAX_BYTES = 256 * KIB,
    BLOCK_BYTES = 4 * KIB, /* stdio writes to a pipe in multiples of this */

    /* A line is shown without its end after the first of these. */
    PROMPT_QUIET_MS = 100,
    PROGRESS_HELD_MS = MS_PER_S, /* a progress bar is never quiet */
    /* Or after this, if it ends with a full buffer: that is no prompt, and the rest will come. */
    BLOCK_QUIET_MS = 10 * MS_PER_S
};

struct source {
    struct list place;
    struct output *output;
    struct event *readable;
    enum launch_tag tag;
    uint32_t rank;
    struct writer held;        /* the start of a line */
    uint64_t held_ns, show_ns; /* when that came, and when to stop waiting for its end */
    bool within_line;          /* of what has been sent */
};

struct output {
    struct shepherd *shepherd;
    struct list sources;
    size_t unsent_bytes;
    bool paused, finishing;
};

static void watch(struct source *source)
{
    struct timeval wait = timeval_of_ms((uint64_t)timeout_until(source->show_ns));
    event_del(source->readable);
    if (source->output->paused)
        return;
    event_add(source->readable, source->held.length ? &wait : NULL);
    if (source->output->finishing)
        event_active(source->readable, EV_READ, 0);
}

static void set_paused(struct output *output, bool paused)
{
    if (output->paused == paused)
        return;
    output->paused = paused;
    LIST_EACH (source, &output->sources, struct source, place)
        watch(source);
}

static void on_sent(const bugle_status_t *status UNUSED, const struct iovec *iov, int count UNUSED,
                    void *arg)
{
    struct output *output = arg;
    output->unsent_bytes -= iov->iov_len;
    free(iov->iov_base);
    if (output->unsent_bytes < UNSENT_MAX_BYTES / 2)
        set_paused(output, false);
}

/* Takes over the bytes. If the owner has gone, there is nobody to lose them. */
static void send_bytes(struct output *output, enum launch_tag tag, void *bytes, size_t length)
{
    const struct shepherd *shepherd = output->shepherd;
    if (shepherd->program_flags & PROGRAM_QUIET ||
        bugle_rml_send_nb(shepherd->bugle, shepherd->owner, tag, &(struct iovec){bytes, length}, 1,
                          on_sent, output) < 0) {
        free(bytes);
        return;
    }
    output->unsent_bytes += length;
    if (output->unsent_bytes >= UNSENT_MAX_BYTES)
        set_paused(output, true);
}

static struct writer with_tags(struct source *source, const uint8_t *bytes, size_t length)
{
    struct writer tagged = {0};
    char tag[16];
    size_t tag_length = (size_t)snprintf(tag, sizeof tag, "[%u] ", source->rank);
    while (length) {
        const uint8_t *newline = memchr(bytes, '\n', length);
        size_t line = newline ? (size_t)(newline - bytes) + 1 : length;
        if (!source->within_line)
            write_raw(&tagged, tag, tag_length);
        write_raw(&tagged, bytes, line);
        source->within_line = !newline;
        bytes += line;
        length -= line;
    }
    return tagged;
}

/* Sends the first `length` bytes of what is held. */
static void forward(struct source *source, size_t length)
{
    if (!length)
        return;
    struct writer sent = source->held;
    source->held = (struct writer){0};
    write_raw(&source->held, sent.bytes + length, sent.length - length);
    sent.length = length;
    if (source->output->shepherd->program_flags & PROGRAM_TAG_OUTPUT) {
        struct writer plain = sent;
        sent = with_tags(source, plain.bytes, plain.length);
        writer_free(&plain);
    }
    if (sent.failed || source->held.failed)
        out_of_memory();
    send_bytes(source->output, source->tag, must(realloc(sent.bytes, sent.length)), sent.length);
}

static void source_destroy(struct source *source)
{
    int pipe = event_get_fd(source->readable);
    list_remove(&source->place);
    event_free(source->readable);
    close(pipe);
    writer_free(&source->held);
    free(source);
}

/* Takes in the bytes that have just been read, which lie after those held. */
static void take(struct source *source, size_t length)
{
    struct writer *held = &source->held;
    const uint8_t *newline = memrchr(held->bytes + held->length, '\n', length);
    if (newline || !held->length)
        source->held_ns = clock_ns();
    source->show_ns = length % BLOCK_BYTES == 0
                          ? deadline_after(BLOCK_QUIET_MS)
                          : MIN(deadline_after(PROMPT_QUIET_MS),
                                source->held_ns + (uint64_t)PROGRESS_HELD_MS * NS_PER_MS);
    held->length += length;
    if (newline || held->length >= LINE_MAX_BYTES)
        forward(source, newline ? (size_t)(newline - held->bytes) + 1 : held->length);
}

static void on_readable(evutil_socket_t pipe, short what, void *arg)
{
    struct source *source = arg;
    struct writer *held = &source->held;
    ssize_t length = read(pipe, must(writer_reserve(held, READ_BYTES)), READ_BYTES);
    if (length > 0) {
        take(source, (size_t)length);
    } else if (length == 0 || errno != EAGAIN || source->output->finishing) {
        /* The next rank's tag must start a line. */
        if ((held->length || source->within_line) &&
            source->output->shepherd->program_flags & PROGRAM_TAG_OUTPUT)
            write_raw(held, "\n", 1);
        forward(source, held->length);
        source_destroy(source);
        return;
    } else if (what & EV_TIMEOUT) {
        forward(source, held->length);
    }
    watch(source);
}

struct output *output_create(struct shepherd *shepherd)
{
    struct output *output = NEW(struct output);
    output->shepherd = shepherd;
    list_init(&output->sources);
    return output;
}

void output_destroy(struct output *output)
{
    LIST_EACH (source, &output->sources, struct source, place)
        source_destroy(source);
    free(output);
}

void output_add(struct output *output, int pipe, enum launch_tag tag, uint32_t rank)
{
    struct source *source = NEW(struct source);
    *source = (struct source){.output = output, .tag = tag, .rank = rank};
    source->readable = must(event_new(output->shepherd->base, pipe, EV_READ, on_readable, source));
    fcntl(pipe, F_SETFL, O_NONBLOCK);
    list_append(&output->sources, &source->place);
    watch(source);
}

void output_complain(struct output *output, const char *text)
{
    char *line = text_format("bugle: %s: %s\n", output->shepherd->host, text);
    send_bytes(output, TAG_ERRORS, line, strlen(line));
}

void output_finish(struct output *output)
{
    output->finishing = true;
    LIST_EACH (source, &output->sources, struct source, place)
        watch(source);
}

bool output_is_done(const struct output *output)
{
    return list_is_empty(&output->sources) && !output->unsent_bytes;
}
