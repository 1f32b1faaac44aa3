#include "cli/command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "libclient/open.h"
#include "oob/rundir.h"
#include "util/error.h"
#include "util/memory.h"

enum { FIRST_FLAG_CODE = 256, HELP_COLUMN = 27 };

struct flag_info {
    const char *name, *value, *help;
};

static const struct flag_info flag_infos[FLAGS] = {
    [FLAG_COUNT] = {"n", "N", "how many ranks (by default, one a slot)"},
    [FLAG_HOST] = {"host", "A,B:2", "hosts, each with its slots if you like"},
    [FLAG_HOSTFILE] = {"hostfile", "FILE", "the same from a file, one host a line"},
    [FLAG_DAEMONS] = {"daemons", "N", "in place of hosts: N daemons on this machine"},
    [FLAG_KEY_FILE] = {"key-file", "FILE", "the instance's key, in place of a random one"},
    [FLAG_MAP_BY] = {"map-by", "slot|node", "fill each host in turn, or deal ranks round"},
    [FLAG_NAME] = {"name", "NAME", "a name by which programs can find the job"},
    [FLAG_KEEP_GOING] = {"keep-going", NULL, "let the other ranks carry on when one fails"},
    [FLAG_TAG_OUTPUT] = {"tag-output", NULL, "start each line of output with [RANK]"},
    [FLAG_JSON] = {"json", NULL, "print JSON"},
    [FLAG_TIMEOUT] = {"timeout", "SECONDS", "how long to wait for an answer"},
    [FLAG_INSTANCE] = {"instance", "NAME", "which instance (or BUGLE_INSTANCE)"},
    [FLAG_HELP] = {"help", NULL, "print this"},
};

static struct flag_info flag_info(int flag)
{
    if (flag >= INSTANCE_SETTINGS)
        return flag_infos[flag];
    const struct setting_info *setting = &setting_infos[flag];
    return (struct flag_info){setting->flag, setting->unit, setting->help};
}

static const char *dashes(const char *name)
{
    return name[1] ? "--" : "-";
}

static bool takes(const struct command *command, int flag)
{
    return flag == FLAG_INSTANCE || flag == FLAG_HELP || command->flags & FLAG_BIT(flag);
}

static void print_help(const struct command *command)
{
    printf("Usage: bugle %s [OPTION...]%s%s\n%s.\n\n", command->name, *command->operands ? " " : "",
           command->operands, command->summary);
    for (int i = 0; i < FLAGS; i++) {
        int flag = (i + INSTANCE_SETTINGS) % FLAGS;
        struct flag_info info = flag_info(flag);
        if (!takes(command, flag))
            continue;
        int width = printf("  %s%s %s", dashes(info.name), info.name, info.value ? info.value : "");
        printf("%*s%s", HELP_COLUMN - width, "", info.help);
        if (flag < INSTANCE_SETTINGS)
            printf(" (%u)", setting_infos[flag].standard);
        putchar('\n');
    }
    printf("\n%s", command->details);
}

static int parse(const struct command *command, int argc, char **argv, struct arguments *arguments)
{
    struct option options[FLAGS + 1] = {0}, *next = options;
    for (int flag = 0; flag < FLAGS; flag++)
        if (takes(command, flag))
            *next++ = (struct option){flag_info(flag).name,
                                      flag_info(flag).value ? required_argument : no_argument, NULL,
                                      FIRST_FLAG_CODE + flag};
    const char *letters = takes(command, FLAG_COUNT) ? "+:hn:" : "+:h";
    opterr = 0;
    for (int code; (code = getopt_long_only(argc, argv, letters, options, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return fail(BUGLE_EINVAL, code == ':' ? "%s needs a value" : "%s is not an option",
                        argv[optind - 1]);
        int flag = code == 'n' ? FLAG_COUNT : code == 'h' ? FLAG_HELP : code - FIRST_FLAG_CODE;
        if (arguments->flags[flag] && FLAG_BIT(flag) & HOST_FLAGS)
            return fail(BUGLE_EINVAL, "give --%s once, with all the hosts", flag_infos[flag].name);
        arguments->flags[flag] = optarg ? optarg : "";
    }
    arguments->rest = argv + optind;
    if (*arguments->rest && !*command->operands)
        return fail(BUGLE_EINVAL, "\"%s\" is not an option", *arguments->rest);
    return 0;
}

int command_run(const struct command *command, int argc, char **argv)
{
    struct arguments arguments = {0};
    if (parse(command, argc, argv, &arguments) < 0)
        return complain(EXIT_USAGE, "%s (see bugle %s --help)", bugle_last_error(), command->name);
    if (!arguments.flags[FLAG_HELP])
        return command->run(&arguments);
    print_help(command);
    return EXIT_SUCCESS;
}

int complain(int exit_status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    /* It may quote a remote login or a file, which must not get to drive the terminal. */
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    fprintf(stderr, "bugle: %s\n", text);
    free(text);
    return exit_status;
}

int complain_of_error(int exit_status)
{
    return complain(exit_status, "%s", bugle_last_error());
}

int flag_number(const struct arguments *arguments, enum flag flag, uint32_t least, uint32_t most,
                uint32_t *value)
{
    char what[32];
    snprintf(what, sizeof what, "%s%s", dashes(flag_infos[flag].name), flag_infos[flag].name);
    return arguments->flags[flag] ? number_parse(arguments->flags[flag], what, least, most, value)
                                  : 0;
}

int flag_hosts(const struct arguments *arguments, struct hostlist *hosts)
{
    const char *text = arguments->flags[FLAG_HOST], *path = arguments->flags[FLAG_HOSTFILE];
    if ((text != NULL) + (path != NULL) + (arguments->flags[FLAG_DAEMONS] != NULL) > 1)
        return fail(BUGLE_EINVAL, "give only one of --host, --hostfile and --daemons");
    if (text)
        return hostlist_parse(hosts, text);
    return path ? hostlist_read(hosts, path) : 0;
}

const char *flag_instance(const struct arguments *arguments)
{
    const char *name = getenv("BUGLE_INSTANCE");
    if (arguments->flags[FLAG_INSTANCE])
        return arguments->flags[FLAG_INSTANCE];
    return name && *name ? name : NULL;
}

int connect_to_instance(const struct arguments *arguments, bool or_private, int timeout_ms,
                        bugle_t **b)
{
    char directory[PATH_MAX];
    const char *name = flag_instance(arguments);
    int error = name ? instance_check_name(name) : 0;
    if (!error)
        error = rundir_choose(name, or_private, directory);
    return error ? error : open_as_tool(b, directory, timeout_ms);
}
