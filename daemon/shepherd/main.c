/* The shepherd's life. The daemon starts it with SIGTERM blocked, and sends that to end the job. */
#include <err.h>
#include <signal.h>
#include <sys/prctl.h>

#include "daemon/shepherd/input.h"
#include "daemon/shepherd/output.h"
#include "daemon/shepherd/ranks.h"
#include "daemon/shepherd/wireup.h"
#include "libclient/request.h"

enum { TERM_TO_KILL_S = 2 };

struct life {
    struct shepherd shepherd;
    struct event *messages, *child_ended, *terminated, *kill_time;
    bool started, daemon_gone;
};

static void end_ranks(struct life *life)
{
    struct shepherd *shepherd = &life->shepherd;
    if (shepherd->ending)
        return;
    shepherd->ending = true;
    ranks_signal(shepherd, BUGLE_ALL_RANKS, SIGTERM);
    ranks_signal(shepherd, BUGLE_ALL_RANKS, SIGCONT);
    ranks_abandon(shepherd, SIGTERM);
    event_add(life->kill_time, &(struct timeval){TERM_TO_KILL_S, 0});
}

static void on_terminated(evutil_socket_t signal UNUSED, short what UNUSED, void *arg)
{
    end_ranks(arg);
}

static void on_kill_time(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    ranks_signal(arg, BUGLE_ALL_RANKS, SIGKILL);
}

static void on_child_ended(evutil_socket_t signal UNUSED, short what UNUSED, void *arg)
{
    ranks_reap(arg);
}

static void on_messages(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    struct life *life = arg;
    life->daemon_gone = bugle_progress(life->shepherd.bugle, 0) < 0;
}

static void start_program(struct life *life, const struct iovec *message)
{
    struct reader reader = reader_of(message->iov_base, message->iov_len);
    struct program program;
    read_program(&reader, &program);
    if (reader.failed)
        errx(EXIT_FAILURE, "cannot read the program of job %u", life->shepherd.job);
    life->started = true;
    life->shepherd.program_flags = program.flags;
    ranks_start(&life->shepherd, &program);
    program_clear(&program);
}

static void on_owner(const bugle_status_t *status, const struct iovec *iov, int count UNUSED,
                     void *arg)
{
    struct life *life = arg;
    struct shepherd *shepherd = &life->shepherd;
    if (status->error == BUGLE_EPEERLOST)
        end_ranks(life);
    else if (status->error || shepherd->ending)
        return;
    else if (status->tag == TAG_PROGRAM && !life->started)
        start_program(life, iov);
    else if (status->tag == TAG_INPUT && shepherd->input)
        input_take(shepherd->input, iov->iov_base, iov->iov_len);
}

static void on_signal_order(const bugle_status_t *status, const struct iovec *iov, int count UNUSED,
                            void *arg)
{
    if (status->error)
        return;
    struct reader order = reader_of(iov->iov_base, iov->iov_len);
    bugle_name_t target = read_name(&order);
    ranks_signal(arg, target.rank, read_int(&order));
}

static int get_assignment(struct shepherd *shepherd)
{
    struct writer result = {0};
    int error = request_call(shepherd->bugle, OWN_DAEMON, REQUEST_ASSIGNMENT, NULL, -1, &result);
    struct reader reply = reader_of(result.bytes, result.length);
    shepherd->job = bugle_self(shepherd->bugle).job & ~SHEPHERD_BIT;
    shepherd->owner = read_name(&reply);
    read_layout(&reply, &shepherd->layout);
    shepherd->host = text_copy(read_string(&reply));
    shepherd->rank_count = read_count(&reply, sizeof(uint32_t) + PORT_TOKEN_BYTES);
    shepherd->unreported = shepherd->rank_count;
    shepherd->ranks = NEW_ARRAY(struct rank, shepherd->rank_count);
    for (uint32_t i = 0; i < shepherd->rank_count; i++) {
        shepherd->ranks[i].number = read_u32(&reply);
        memcpy(shepherd->ranks[i].token, read_raw(&reply, PORT_TOKEN_BYTES), PORT_TOKEN_BYTES);
    }
    writer_free(&result);
    return error;
}

static int listen_for_messages(struct life *life)
{
    enum { FLAGS = BUGLE_PERSISTENT | BUGLE_ALLOCATE };
    struct shepherd *shepherd = &life->shepherd;
    bugle_match_t from_owner = {shepherd->owner, 0, UINT64_MAX};
    bugle_match_t from_daemon = {{DAEMON_JOB, BUGLE_ANY_RANK}, CONTROL_SIGNAL_RANKS, 0};
    int error = bugle_rml_recv_nb(shepherd->bugle, from_owner, NULL, 0, FLAGS, on_owner, life);
    if (!error)
        error = bugle_rml_recv_nb(shepherd->bugle, from_daemon, NULL, 0, FLAGS, on_signal_order,
                                  shepherd);
    int fd = error ? error : bugle_fd(shepherd->bugle);
    if (fd < 0)
        return fd;
    life->messages = must(event_new(shepherd->base, fd, EV_READ | EV_PERSIST, on_messages, life));
    return event_add(life->messages, NULL);
}

static void watch_signals(struct life *life)
{
    struct shepherd *shepherd = &life->shepherd;
    sigset_t none;
    life->child_ended = must(evsignal_new(shepherd->base, SIGCHLD, on_child_ended, shepherd));
    life->terminated = must(evsignal_new(shepherd->base, SIGTERM, on_terminated, life));
    life->kill_time = must(evtimer_new(shepherd->base, on_kill_time, shepherd));
    event_add(life->child_ended, NULL);
    event_add(life->terminated, NULL);
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void run(struct life *life)
{
    struct shepherd *shepherd = &life->shepherd;
    while (shepherd->unreported && !life->daemon_gone) {
        event_base_loop(shepherd->base, EVLOOP_ONCE);
        wireup_advance(shepherd->wireup);
    }
    descendants_kill();
    output_finish(shepherd->output);
    while (!output_is_done(shepherd->output) && !life->daemon_gone)
        event_base_loop(shepherd->base, EVLOOP_ONCE);
}

int main(void)
{
    struct life life = {0};
    struct shepherd *shepherd = &life.shepherd;
    if (!getenv("BUGLE_TOKEN"))
        errx(EXIT_FAILURE, "this program is started by bugled: see bugle run");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    shepherd->base = must(event_base_new());
    shepherd->output = output_create(shepherd);
    if (bugle_open(&shepherd->bugle, BUGLE_ATTACH) < 0 || get_assignment(shepherd) < 0 ||
        listen_for_messages(&life) < 0)
        errx(EXIT_FAILURE, "%s", bugle_last_error());
    shepherd->wireup = wireup_server_create(shepherd);
    watch_signals(&life);

    run(&life);

    event_free(life.messages);
    bugle_close(shepherd->bugle);
    event_free(life.child_ended);
    event_free(life.terminated);
    event_free(life.kill_time);
    wireup_server_destroy(shepherd->wireup);
    layout_clear(&shepherd->layout);
    input_destroy(shepherd->input);
    output_destroy(shepherd->output);
    event_base_free(shepherd->base);
    free(shepherd->ranks);
    free(shepherd->host);
    return life.daemon_gone ? EXIT_FAILURE : EXIT_SUCCESS;
}
