/* Subcommands and their flags. Parsing and help both come from these tables. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <bugle/bugle.h>

#include "util/base.h"
#include "util/hostlist.h"
#include "util/settings.h"

enum { EXIT_USAGE = 2 };

/* The instance's settings come first, under their own numbers. */
enum flag {
    FLAG_COUNT = INSTANCE_SETTINGS,
    FLAG_HOST,
    FLAG_HOSTFILE,
    FLAG_DAEMONS,
    FLAG_KEY_FILE,
    FLAG_MAP_BY,
    FLAG_NAME,
    FLAG_KEEP_GOING,
    FLAG_TAG_OUTPUT,
    FLAG_JSON,
    FLAG_TIMEOUT,
    FLAG_INSTANCE,
    FLAG_HELP,
    FLAGS
};

#define FLAG_BIT(flag) (UINT64_C(1) << (flag))
#define HOST_FLAGS (FLAG_BIT(FLAG_HOST) | FLAG_BIT(FLAG_HOSTFILE))
/* Those that describe an instance to start. */
#define BOOT_FLAGS                                                                                 \
    (HOST_FLAGS | FLAG_BIT(FLAG_DAEMONS) | FLAG_BIT(FLAG_KEY_FILE) |                               \
     (FLAG_BIT(INSTANCE_SETTINGS) - 1))

struct arguments {
    const char *flags[FLAGS]; /* NULL if not given, and "" for a switch that is */
    char **rest;              /* ends with NULL */
};

struct command {
    const char *name, *operands, *summary, *details;
    uint64_t flags; /* besides --instance and --help */
    int (*run)(const struct arguments *arguments);
};

extern const struct command run_command, start_command, stop_command, status_command, hosts_command,
    grow_command, drain_command, keygen_command;

/* Parses the words after the subcommand's name, which is argv[0], and runs it. */
int command_run(const struct command *command, int argc, char **argv);

/* Prints one line, and returns `exit_status`. */
int complain(int exit_status, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same with bugle_last_error. */
int complain_of_error(int exit_status);

/* Leaves `value` alone if the flag was not given. */
int flag_number(const struct arguments *arguments, enum flag flag, uint32_t least, uint32_t most,
                uint32_t *value);
/* From --host or --hostfile. Without either the list stays empty. */
int flag_hosts(const struct arguments *arguments, struct hostlist *hosts);
/* From --instance or BUGLE_INSTANCE, or NULL. */
const char *flag_instance(const struct arguments *arguments);

/* Joins a running instance, as rundir_choose finds it. */
int connect_to_instance(const struct arguments *arguments, bool or_private, int timeout_ms,
                        bugle_t **b);

#endif
