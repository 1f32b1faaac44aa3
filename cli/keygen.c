#include <stdlib.h>

#include "cli/command.h"
#include "cli/keyfile.h"

static int run(const struct arguments *arguments)
{
    if (!arguments->rest[0] || arguments->rest[1])
        return complain(EXIT_USAGE, "give one file (see bugle keygen --help)");
    return keyfile_create(arguments->rest[0]) < 0 ? complain_of_error(EXIT_FAILURE) : EXIT_SUCCESS;
}

const struct command keygen_command = {
    "keygen",
    "FILE",
    "Make a key file",
    "An instance makes its own random key, unless --key-file gives it one.\n\n"
    "Example: bugle keygen ~/.bugle-key\n",
    0,
    run};
