#include "daemon/shepherd/input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct input {
    struct shepherd *shepherd;
    struct event *writable; /* NULL once the pipe is closed */
    struct writer unwritten;
};

static void ask_for_more(const struct input *input)
{
    const struct shepherd *shepherd = input->shepherd;
    bugle_rml_send_nb(shepherd->bugle, shepherd->owner, TAG_INPUT_WANTED, NULL, 0, NULL, NULL);
}

static void close_pipe(struct input *input)
{
    if (!input->writable)
        return;
    int pipe = event_get_fd(input->writable);
    event_free(input->writable);
    close(pipe);
    input->writable = NULL;
}

static void on_writable(evutil_socket_t pipe, short what UNUSED, void *arg)
{
    struct input *input = arg;
    ssize_t length = write(pipe, input->unwritten.bytes, input->unwritten.length);
    if (length < 0 && errno != EAGAIN) {
        close_pipe(input);
        return;
    }
    writer_consume(&input->unwritten, (size_t)MAX(length, 0));
    if (input->unwritten.length)
        event_add(input->writable, NULL);
    else
        ask_for_more(input);
}

struct input *input_create(struct shepherd *shepherd, int pipe)
{
    struct input *input = NEW(struct input);
    input->shepherd = shepherd;
    input->writable = must(event_new(shepherd->base, pipe, EV_WRITE, on_writable, input));
    fcntl(pipe, F_SETFL, O_NONBLOCK);
    ask_for_more(input);
    return input;
}

void input_destroy(struct input *input)
{
    if (!input)
        return;
    close_pipe(input);
    writer_free(&input->unwritten);
    free(input);
}

void input_take(struct input *input, const void *bytes, size_t length)
{
    if (!length || !input->writable) {
        close_pipe(input);
        return;
    }
    write_raw(&input->unwritten, bytes, length);
    if (input->unwritten.failed)
        out_of_memory();
    event_add(input->writable, NULL);
}
