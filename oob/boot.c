#include "oob/boot.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rml/record.h"
#include "util/error.h"

#define PREFIX "bugled-protocol "

static const char *const words[BOOT_NOISE] = {" listening ", " ready ", " failed "};

void boot_report(int fd, enum boot_news news, const char *detail)
{
    dprintf(fd, PREFIX "%d%s%s\n", PROTOCOL_VERSION, words[news], detail);
}

enum boot_news boot_parse(const char *line, const char **detail)
{
    /* A banner may lack its last newline. */
    const char *start = strstr(line, PREFIX);
    *detail = line;
    if (!start)
        return BOOT_NOISE;
    char *rest;
    long version = strtol(start + strlen(PREFIX), &rest, 10);
    if (version != PROTOCOL_VERSION) {
        error_describe("its bugled speaks protocol %ld, and this one protocol %d", version,
                       PROTOCOL_VERSION);
        *detail = bugle_last_error();
        return BOOT_FAILED;
    }
    for (enum boot_news news = 0; news < BOOT_NOISE; news++)
        if (strncmp(rest, words[news], strlen(words[news])) == 0) {
            *detail = rest + strlen(words[news]);
            return news;
        }
    return BOOT_NOISE;
}
