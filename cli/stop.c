#include <stdlib.h>

#include "cli/command.h"
#include "libclient/request.h"

enum { ANSWER_MS = 10 * MS_PER_S, STOP_MS = 30 * MS_PER_S };

static int run(const struct arguments *arguments)
{
    bugle_t *b;
    if (connect_to_instance(arguments, false, ANSWER_MS, &b) < 0)
        return complain_of_error(EXIT_FAILURE);
    /* There is no reply: the daemon's end is the answer. */
    int error = request_call(b, ROOT_DAEMON, REQUEST_STOP, NULL, STOP_MS, NULL);
    int exit_status = error == BUGLE_ENODAEMON ? EXIT_SUCCESS : complain_of_error(EXIT_FAILURE);
    bugle_close(b);
    return exit_status;
}

const struct command stop_command = {"stop",
                                     "",
                                     "End an instance and its jobs",
                                     "Without a name it ends your only background instance.\n\n"
                                     "Example: bugle stop --instance work\n",
                                     0,
                                     run};
