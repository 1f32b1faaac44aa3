#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"

static const struct command *const commands[] = {&run_command,    &start_command, &stop_command,
                                                 &status_command, &grow_command,  &drain_command,
                                                 &hosts_command,  &keygen_command};

static int print_usage(FILE *stream, int exit_status)
{
    fputs("Usage: bugle COMMAND [OPTION...]\n"
          "Starts and queries Bugle's daemons, and runs parallel jobs on them.\n\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-8s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nbugle COMMAND --help tells more, and bugle --version the version.\n", stream);
    return exit_status;
}

static int dispatch(int argc, char **argv)
{
    if (strcmp(program_invocation_short_name, "buglerun") == 0)
        return command_run(&run_command, argc, argv);
    if (argc < 2)
        return print_usage(stderr, EXIT_USAGE);
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0)
        return print_usage(stdout, EXIT_SUCCESS);
    if (strcmp(argv[1], "--version") == 0)
        return puts("bugle " PACKAGE_VERSION) < 0;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i]->name) == 0)
            return command_run(commands[i], argc - 1, argv + 1);
    return complain(EXIT_USAGE, "\"%s\" is not a command (see bugle --help)", argv[1]);
}

/* Otherwise a socket could take one's number, and get a job's output. */
static void open_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

int main(int argc, char **argv)
{
    open_standard_descriptors();
    int exit_status = dispatch(argc, argv);
    if (fflush(stdout) != 0 && exit_status == EXIT_SUCCESS)
        return complain(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return exit_status;
}
