#include <stdio.h>
#include <stdlib.h>

#include "cli/command.h"

static int run(const struct arguments *arguments)
{
    struct hostlist list = {0};
    if (flag_hosts(arguments, &list) < 0)
        return complain_of_error(EXIT_USAGE);
    if (!list.count)
        return complain(EXIT_USAGE, "give --host or --hostfile");
    for (const struct host *host = list.hosts; host < list.hosts + list.count; host++)
        if (host->slots == HOST_SLOTS_AUTO)
            printf("%s auto\n", host->name);
        else
            printf("%s %u\n", host->name, host->slots);
    hostlist_clear(&list);
    return EXIT_SUCCESS;
}

const struct command hosts_command = {
    "hosts",
    "",
    "Print a host list as it is understood",
    "Each line is a host and its slots, or \"auto\" where its cores will decide.\n"
    "Nothing is started or resolved.\n\n"
    "Example: bugle hosts --host 'node[01-04]:2,login'\n",
    HOST_FLAGS,
    run};
