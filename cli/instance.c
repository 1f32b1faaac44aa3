#include "cli/instance.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libclient/attach.h"
#include "oob/boot.h"
#include "rml/tree.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/hex.h"
#include "util/memory.h"
#include "util/process.h"

enum {
    AT_A_TIME = 128, /* daemons that have been started and have not joined */
    READ_BYTES = 4 * KIB,
    LINE_MAX_BYTES = 16 * KIB,
    /* A daemon's own complaint says more than ours can, so it gets a moment to make it. */
    MARGIN_MS = 1500,
    REMINDER_MS = 10 * MS_PER_S
};

/* One daemon, while it starts. */
struct starter {
    pid_t pid; /* of the daemon, or of its ssh */
    int socket;
    uint64_t deadline_ns;
    struct writer heard;
    char *addresses, *last_noise;
    bool knows_ancestors, ready;
};

struct boot {
    const struct plan *plan;
    struct instance *instance;
    char key[2 * KEY_BYTES + 1];
    struct starter *starters;
    uint32_t started, first_awaited, ready;
};

static int fail_at(const struct boot *boot, uint32_t daemon, const char *why)
{
    return fail(BUGLE_ENODAEMON, "%s: %s", boot->plan->daemons[daemon].host, why);
}

/* If the daemon has gone, reading shows it. */
static void say(const struct starter *starter, const char *line)
{
    struct iovec parts[] = {{(void *)line, strlen(line)}, {"\n", 1}};
    sendmsg(starter->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
}

static int start_here(char **words, int socket, bool is_root, pid_t *pid)
{
    return process_start(&(struct process_spec){(const char *const *)words, NULL, socket, socket,
                                                is_root ? STDERR_FILENO : socket,
                                                .own_session = is_root},
                         pid);
}

/* ssh stays with the terminal, in case it has a question. One that hangs ends with this process. */
static int start_ssh(char **words, int socket, pid_t *pid)
{
    *pid = process_fork_tied();
    if (*pid != 0)
        return *pid < 0 ? fail(BUGLE_ESYSTEM, "cannot start ssh: %m (see ulimit -u)") : 0;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(socket, fd);
    closefrom(STDERR_FILENO + 1);
    execvp(words[0], words);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", words[0], strerror(errno));
    _exit(EXIT_CANNOT_RUN);
}

static int start_next(struct boot *boot)
{
    uint32_t daemon = boot->started++;
    struct starter *starter = &boot->starters[daemon];
    int ends[2];
    starter->socket = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(BUGLE_ESYSTEM, "cannot start a daemon: %m (see ulimit -n)");
    char **words = plan_command(boot->plan, daemon);
    int error = plan_is_remote(boot->plan, daemon)
                    ? start_ssh(words, ends[1], &starter->pid)
                    : start_here(words, ends[1], daemon == ROOT_DAEMON, &starter->pid);
    words_free(words);
    close(ends[1]);
    starter->socket = ends[0];
    starter->deadline_ns =
        deadline_after((int)boot->plan->settings[SETTING_START_TIMEOUT_S] * MS_PER_S + MARGIN_MS);
    if (error)
        return fail_at(boot, daemon, bugle_last_error());
    if (boot->plan->count > 1)
        say(starter, boot->key);
    return 0;
}

static void tell_ancestors(struct boot *boot, uint32_t daemon)
{
    struct starter *starter = &boot->starters[daemon];
    uint32_t radix = boot->plan->settings[SETTING_RADIX];
    if (daemon == ROOT_DAEMON || starter->knows_ancestors || !starter->addresses ||
        !boot->starters[ROOT_DAEMON].addresses)
        return;
    uint32_t parent = preferred_parent(daemon, radix);
    if (parent != ROOT_DAEMON && !boot->starters[parent].knows_ancestors)
        return;
    do {
        daemon = preferred_parent(daemon, radix);
        char *line = text_format("%u %s", daemon, boot->starters[daemon].addresses);
        say(starter, line);
        free(line);
    } while (daemon != ROOT_DAEMON);
    starter->knows_ancestors = true;
}

static void replace(char **text, const char *with)
{
    free(*text);
    *text = text_copy(with);
}

static void hang_up(struct starter *starter)
{
    if (starter->socket >= 0)
        close(starter->socket);
    starter->socket = -1;
}

static int take_line(struct boot *boot, uint32_t daemon, const char *line)
{
    struct starter *starter = &boot->starters[daemon];
    const char *detail;
    switch (boot_parse(line, &detail)) {
    case BOOT_LISTENING:
        replace(&starter->addresses, detail);
        return 0;
    case BOOT_READY:
        if (daemon == ROOT_DAEMON)
            snprintf(boot->instance->directory, PATH_MAX, "%s", detail);
        else
            hang_up(starter);
        boot->ready += !starter->ready;
        starter->ready = true;
        return 0;
    case BOOT_FAILED:
        return fail_at(boot, daemon, detail);
    default:
        if (*line)
            replace(&starter->last_noise, line);
        return 0;
    }
}

static int listen_to(struct boot *boot, uint32_t daemon)
{
    struct starter *starter = &boot->starters[daemon];
    struct writer *heard = &starter->heard;
    ssize_t length =
        recv(starter->socket, must(writer_reserve(heard, READ_BYTES + 1)), READ_BYTES, 0);
    heard->length += (size_t)MAX(length, 0);
    if (length <= 0 || heard->length > LINE_MAX_BYTES)
        heard->bytes[heard->length++] = '\n';
    for (char *end; (end = memchr(heard->bytes, '\n', heard->length));) {
        char *line = (char *)heard->bytes;
        *end = '\0';
        line[strcspn(line, "\r")] = '\0';
        int error = take_line(boot, daemon, line);
        if (error)
            return error;
        writer_consume(heard, (size_t)(end - line) + 1);
    }
    if (length > 0 || starter->ready)
        return 0;
    error_describe("%s did not start: %s", boot->plan->program,
                   starter->last_noise ? starter->last_noise : "it ended without a word");
    return fail_at(boot, daemon, bugle_last_error());
}

/* The first that is awaited was started first, and others may be waiting for it. */
static void describe_wait(const struct boot *boot)
{
    const struct starter *starter = &boot->starters[boot->first_awaited];
    error_describe("%s: %s%s%s", boot->plan->daemons[boot->first_awaited].host,
                   starter->addresses ? "its daemon has not joined" : "its daemon has not started",
                   starter->last_noise ? ", and it last said: " : "",
                   starter->last_noise ? starter->last_noise : "");
}

static int take_turn(struct boot *boot, uint64_t *remind_ns)
{
    struct pollfd sockets[AT_A_TIME];
    uint32_t daemons[AT_A_TIME];
    nfds_t count = 0;
    for (uint32_t i = boot->first_awaited; i < boot->started; i++)
        if (!boot->starters[i].ready) {
            tell_ancestors(boot, i);
            daemons[count] = i;
            sockets[count++] = (struct pollfd){boot->starters[i].socket, POLLIN, 0};
        }
    uint64_t deadline_ns = boot->starters[boot->first_awaited].deadline_ns;
    uint64_t wake_ns = MIN(deadline_ns, *remind_ns);
    poll(sockets, count, timeout_until(wake_ns));
    if (clock_ns() >= wake_ns) {
        describe_wait(boot);
        if (clock_ns() >= deadline_ns)
            return fail(BUGLE_ETIMEDOUT, "%s (gave up after --start-timeout, %u s)",
                        bugle_last_error(), boot->plan->settings[SETTING_START_TIMEOUT_S]);
        complain(0, "%u of %u daemons are up; waiting for %s", boot->ready, boot->plan->count,
                 bugle_last_error());
        *remind_ns = deadline_after(REMINDER_MS);
    }
    int error = 0;
    for (nfds_t i = 0; i < count && !error; i++)
        if (sockets[i].revents)
            error = listen_to(boot, daemons[i]);
    return error;
}

static int start_all(struct boot *boot)
{
    uint64_t remind_ns = deadline_after(REMINDER_MS);
    int error = 0;
    while (!error && boot->ready < boot->plan->count) {
        while (!error && boot->started < boot->plan->count &&
               boot->started - boot->ready < AT_A_TIME)
            error = start_next(boot);
        while (boot->starters[boot->first_awaited].ready)
            boot->first_awaited++;
        if (!error)
            error = take_turn(boot, &remind_ns);
    }
    return error;
}

/* A daemon that has joined has left its ssh, which may linger if the login left it something. */
static void dismiss(struct starter *starter)
{
    hang_up(starter);
    if (starter->pid > 0 && waitpid(starter->pid, NULL, WNOHANG) == 0) {
        kill(starter->pid, SIGKILL);
        waitpid(starter->pid, NULL, 0);
    }
}

bool instance_start(struct instance *instance, const struct plan *plan)
{
    struct boot boot = {plan, instance, .starters = NEW_ARRAY(struct starter, plan->count)};
    hex_encode(boot.key, plan->key, KEY_BYTES);
    for (; boot.started < plan->first; boot.started++, boot.ready++) {
        const char *addresses = plan->daemons[boot.started].addresses;
        boot.starters[boot.started] =
            (struct starter){.socket = -1,
                             .addresses = text_copy(addresses ? addresses : ""),
                             .knows_ancestors = true,
                             .ready = true};
    }
    signal(SIGCHLD, SIG_DFL); /* If it is ignored, children cannot be waited for. */
    int error = start_all(&boot);
    explicit_bzero(boot.key, sizeof boot.key);
    if (error)
        complain_of_error(EXIT_FAILURE);
    instance->root = boot.starters[ROOT_DAEMON].pid;
    instance->lifeline = boot.starters[ROOT_DAEMON].socket;
    for (uint32_t i = 0; i < boot.started; i++) {
        if (i != ROOT_DAEMON)
            dismiss(&boot.starters[i]);
        writer_free(&boot.starters[i].heard);
        free(boot.starters[i].addresses);
        free(boot.starters[i].last_noise);
    }
    free(boot.starters);
    if (error && instance->root > 0)
        instance_stop(instance);
    return !error;
}

void instance_stop(struct instance *instance)
{
    process_continue(instance->root);
    lifeline_cut(instance->lifeline);
    while (waitpid(instance->root, NULL, 0) < 0 && errno == EINTR)
        ;
}

void instance_detach(struct instance *instance)
{
    char order = BOOT_DETACH;
    send(instance->lifeline, &order, 1, MSG_NOSIGNAL);
    lifeline_cut(instance->lifeline);
}
