#include "cli/console.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "libclient/launch.h"
#include "util/error.h"

enum {
    INPUT_BYTES = 64 * KIB,
    BACKGROUND_CHECK_MS = 500,
    /* Once the job is to end, output that nobody reads must not keep this process. */
    ENDING_S = 5
};

static const int caught_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};

/* A handler, and not a signalfd, because it must interrupt a write to a stalled pipe. */
static volatile sig_atomic_t arrived[NSIG];

struct console {
    bugle_t *bugle;
    uint32_t job;
    bool input_wanted;
    bugle_name_t input_reader;
    bool output_failed[STDERR_FILENO + 1];
    bool over;
    int ended_by, error, write_errno;
};

static void on_signal(int signal)
{
    arrived[signal] = true;
}

void console_catch_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++) {
        struct sigaction before;
        sigaction(caught_signals[i], NULL, &before);
        if (before.sa_handler != SIG_IGN || caught_signals[i] != SIGHUP) /* as under nohup */
            sigaction(caught_signals[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static void end_job(struct console *console, int signal)
{
    bugle_name_t ranks = all_ranks(console->job);
    if (console->ended_by) {
        launch_signal(console->bugle, ranks, SIGKILL);
        return;
    }
    console->ended_by = signal;
    alarm(ENDING_S);
    if (signal == SIGINT || signal == SIGHUP)
        launch_signal(console->bugle, ranks, signal);
    launch_signal(console->bugle, ranks, SIGNAL_END);
}

static void take_signals(struct console *console)
{
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++) {
        int signal = caught_signals[i];
        if (!arrived[signal])
            continue;
        arrived[signal] = false;
        if (signal == SIGUSR1 || signal == SIGUSR2)
            launch_signal(console->bugle, all_ranks(console->job), signal);
        else
            end_job(console, signal);
    }
    console->over |= arrived[SIGALRM];
}

static void fail_output(struct console *console, int fd)
{
    console->output_failed[fd] = true;
    if (errno != EPIPE)
        console->write_errno = errno;
    if (!console->ended_by)
        end_job(console, SIGPIPE);
}

static void write_output(struct console *console, int fd, const char *bytes, size_t length)
{
    while (length && !console->output_failed[fd] && !arrived[SIGALRM]) {
        ssize_t written = write(fd, bytes, length);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (written < 0 && errno != EINTR)
            fail_output(console, fd);
        bytes += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
        take_signals(console);
    }
}

static void on_message(const bugle_status_t *status, const struct iovec *iov, int count UNUSED,
                       void *arg)
{
    struct console *console = arg;
    if (status->error) {
        console->over = true;
        console->error = status->error == BUGLE_EPEERLOST ? 0 : status->error;
    } else if (status->tag == TAG_INPUT_WANTED) {
        console->input_wanted = true;
        console->input_reader = status->peer;
    } else {
        write_output(console, status->tag == TAG_OUTPUT ? STDOUT_FILENO : STDERR_FILENO,
                     iov->iov_base, iov->iov_len);
    }
}

static void on_input_sent(const bugle_status_t *status UNUSED, const struct iovec *iov UNUSED,
                          int count UNUSED, void *bytes)
{
    free(bytes);
}

static void forward_input(struct console *console)
{
    char *bytes = malloc(INPUT_BYTES);
    ssize_t length = bytes ? read(STDIN_FILENO, bytes, INPUT_BYTES) : -1;
    console->input_wanted = length < 0 && (errno == EAGAIN || errno == EINTR);
    if (console->input_wanted || bugle_rml_send_nb(console->bugle, console->input_reader, TAG_INPUT,
                                                   &(struct iovec){bytes, (size_t)MAX(length, 0)},
                                                   1, on_input_sent, bytes) < 0)
        free(bytes);
}

/* Reading the terminal from the background would stop this process. */
static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static bool any_arrived(void)
{
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++)
        if (arrived[caught_signals[i]])
            return true;
    return arrived[SIGALRM];
}

static void take_turn(struct console *console, int fd)
{
    static const struct timespec check = {0, BACKGROUND_CHECK_MS * 1000000L};
    bool waits_for_terminal = console->input_wanted && is_in_background();
    struct pollfd fds[] = {{fd, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    if (!any_arrived())
        ppoll(fds, console->input_wanted && !waits_for_terminal ? 2 : 1,
              waits_for_terminal ? &check : NULL, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
    take_signals(console);
    if (fds[1].revents && !is_in_background())
        forward_input(console);
    bugle_progress(console->bugle, 0);
}

int console_attend(bugle_t *b, uint32_t job, int *ended_by)
{
    struct console console = {.bugle = b, .job = job};
    bugle_match_t shepherds = {{job | SHEPHERD_BIT, BUGLE_ANY_RANK}, 0, UINT64_MAX};
    int fd = bugle_fd(b);
    int error = fd < 0 ? fd
                       : bugle_rml_recv_nb(b, shepherds, NULL, 0, BUGLE_PERSISTENT | BUGLE_ALLOCATE,
                                           on_message, &console);
    if (error)
        return error;
    while (!console.over)
        take_turn(&console, fd);
    alarm(0);
    *ended_by = console.ended_by;
    error = console.error;
    bugle_rml_recv_cancel(b, shepherds);
    while (bugle_progress(b, 0) > 0)
        ;
    if (console.write_errno)
        return fail(BUGLE_ESYSTEM, "cannot write the job's output: %s",
                    strerror(console.write_errno));
    return error ? fail(error, "the job has ended, because its daemon has died or been stopped")
                 : 0;
}
