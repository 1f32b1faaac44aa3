/* bugled's command line, and the steps that may still block: those before its loop starts. */
#include <getopt.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/daemon.h"
#include "daemon/keeper.h"
#include "daemon/uplink.h"
#include "oob/address.h"
#include "util/error.h"
#include "util/hex.h"
#include "util/process.h"

enum { EXIT_USAGE = 2, HEAP_KEPT_BYTES = 32 * MIB };

enum {
    INSTANCE = INSTANCE_SETTINGS,
    DAEMON,
    HOST,
    SLOTS,
    LISTEN,
    BACKGROUND,
    ORPHAN,
    HELP,
    SHOW_VERSION,
    FLAGS
};

static const struct option own_flags[FLAGS] = {
    [INSTANCE] = {"instance", required_argument, NULL, 0},
    [DAEMON] = {"daemon", required_argument, NULL, 0},
    [HOST] = {"host", required_argument, NULL, 0},
    [SLOTS] = {"slots", required_argument, NULL, 0},
    [LISTEN] = {"listen", required_argument, NULL, 0},
    [BACKGROUND] = {"background", no_argument, NULL, 0},
    [ORPHAN] = {"orphan", no_argument, NULL, 0},
    [HELP] = {"help", no_argument, NULL, 0},
    [SHOW_VERSION] = {"version", no_argument, NULL, 0},
};

static const char usage[] =
    "Usage: bugled --instance NAME [OPTION...]\n"
    "Bugle's daemon. It is started by bugle start, bugle run or bugle_open, which\n"
    "talk with it on its standard input and output.\n\n"
    "  --daemon N     its number in the instance (0, the root, by default)\n"
    "  --host NAME    what to call this host\n"
    "  --slots N      how many ranks the host is meant for (by default, its cores)\n"
    "  --listen WHERE loopback or everywhere (by default, no TCP port)\n"
    "  --background   let the user's programs find this instance unasked\n"
    "  --orphan       leave the process that started it\n\n"
    "It also takes the settings that bugle start --help lists.\n";

static uint32_t count_cores(void)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    return (uint32_t)(known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN));
}

static int read_values(struct options *options, const char *const *texts)
{
    static char own_name[HOST_NAME_MAX + 1];
    gethostname(own_name, HOST_NAME_MAX);
    *options = (struct options){.instance = texts[INSTANCE],
                                .host = texts[HOST] ? texts[HOST] : own_name,
                                .slots = count_cores(),
                                .background = texts[BACKGROUND],
                                .orphan = texts[ORPHAN]};
    if (texts[LISTEN])
        options->listen =
            strcmp(texts[LISTEN], "loopback") == 0 ? LISTEN_LOOPBACK : LISTEN_EVERYWHERE;
    int error = instance_check_name(options->instance);
    if (!error && texts[DAEMON])
        error = number_parse(texts[DAEMON], "--daemon", 0, MAX_DAEMONS - 1, &options->number);
    if (!error && texts[SLOTS])
        error = number_parse(texts[SLOTS], "--slots", 0, UINT32_MAX, &options->slots);
    for (enum setting setting = 0; !error && setting < INSTANCE_SETTINGS; setting++)
        error = setting_read(setting, texts[setting], &options->settings[setting]);
    if (!error && options->listen == LISTEN_EVERYWHERE && strcmp(texts[LISTEN], "everywhere") != 0)
        error = fail(BUGLE_EINVAL, "--listen takes loopback or everywhere, not %s", texts[LISTEN]);
    if (!error && options->number != ROOT_DAEMON && !options->listen)
        error = fail(BUGLE_EINVAL, "only daemon 0 can do without --listen");
    return error;
}

static int read_options(struct options *options, int argc, char **argv)
{
    struct option flags[FLAGS + 1] = {0};
    const char *texts[FLAGS] = {0};
    memcpy(flags, own_flags, sizeof own_flags);
    for (int i = 0; i < INSTANCE_SETTINGS; i++)
        flags[i] = (struct option){setting_infos[i].flag, required_argument, NULL, 0};
    int result, index;
    while ((result = getopt_long(argc, argv, "", flags, &index)) == 0)
        texts[index] = optarg ? optarg : "";
    if (texts[HELP] || texts[SHOW_VERSION]) {
        fputs(texts[HELP] ? usage : "bugled " PACKAGE_VERSION "\n", stdout);
        exit(EXIT_SUCCESS);
    }
    if (result != -1 || optind < argc || !texts[INSTANCE]) {
        fputs(usage, stderr);
        exit(EXIT_USAGE);
    }
    return read_values(options, texts);
}

/* Returns a line to free(), or fails with NULL. */
static char *read_line(void)
{
    char *line = NULL;
    size_t capacity = 0;
    ssize_t length = getline(&line, &capacity, stdin);
    if (length > 0) {
        line[length - 1] = '\0';
        return line;
    }
    free(line);
    error_describe("the launcher has gone, or the standard input does not reach bugled");
    return NULL;
}

static int read_key(struct daemon *daemon)
{
    char *line = read_line();
    if (!line)
        return BUGLE_EINVAL;
    bool sound = hex_decode(daemon->key, KEY_BYTES, line);
    explicit_bzero(line, strlen(line));
    free(line);
    return sound ? 0 : fail(BUGLE_EINVAL, "the first line of input is not a key");
}

static int read_ancestors(struct daemon *daemon)
{
    daemon->uplink = uplink_create(daemon);
    for (unsigned long number = NO_DAEMON; number != ROOT_DAEMON;) {
        char *line = read_line(), *addresses;
        if (!line)
            return BUGLE_EINVAL;
        number = strtoul(line, &addresses, 10);
        uplink_add_ancestor(daemon->uplink, (uint32_t)number, addresses);
        free(line);
    }
    return 0;
}

/* Returns the listening socket, or fails. */
static int meet_others(struct daemon *daemon)
{
    int error = read_key(daemon);
    int tcp = error ? error
                    : address_listen(daemon->options.listen == LISTEN_LOOPBACK, &daemon->addresses);
    if (tcp < 0)
        return tcp;
    boot_report(STDOUT_FILENO, BOOT_LISTENING, daemon->addresses);
    error = daemon->options.number == ROOT_DAEMON ? 0 : read_ancestors(daemon);
    return error ? error : tcp;
}

/* This follows the last read, because sshd closes a command's input when the command exits. */
static int become_orphan(void)
{
    pid_t child = fork();
    if (child > 0)
        _exit(EXIT_SUCCESS);
    return child < 0 ? fail(BUGLE_ESYSTEM, "cannot fork: %m") : 0;
}

static int settle(struct daemon *daemon)
{
    const struct options *options = &daemon->options;
    int error = options->orphan ? become_orphan() : 0;
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    process_allow_descriptors();
    /* Giving memory back after every burst would cost a page fault for each page of the next. */
    mallopt(M_TRIM_THRESHOLD, HEAP_KEPT_BYTES);
    mallopt(M_MMAP_THRESHOLD, MIB);
    if (!error)
        error =
            rundir_create(&daemon->rundir, options->instance, options->number, options->background);
    if (!error && chdir("/") < 0)
        error = fail(BUGLE_ESYSTEM, "cannot enter /: %m");
    return error ? error : keeper_start(daemon);
}

static int start(struct daemon *daemon, int argc, char **argv)
{
    int error = read_options(&daemon->options, argc, argv), tcp = -1;
    if (!error && daemon->options.listen) {
        tcp = meet_others(daemon);
        error = MIN(tcp, 0);
    }
    if (!error)
        error = settle(daemon);
    int local = error ? error : rundir_listen(&daemon->rundir);
    return local < 0 ? local : daemon_run(daemon, local, tcp);
}

int main(int argc, char **argv)
{
    struct daemon daemon = {.rundir.locked = -1};
    signal(SIGPIPE, SIG_IGN);
    setvbuf(stdin, NULL, _IONBF, 0); /* no copy of the key stays in a buffer */
    if (start(&daemon, argc, argv) < 0) {
        boot_report(STDOUT_FILENO, BOOT_FAILED, bugle_last_error());
        daemon.exit_status = EXIT_FAILURE;
    }
    rundir_remove(&daemon.rundir);
    keeper_stop(daemon.keeper);
    uplink_destroy(daemon.uplink);
    network_destroy(daemon.network);
    if (daemon.base)
        event_base_free(daemon.base);
    free(daemon.addresses);
    return daemon.exit_status;
}
