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

void write_invitation(struct writer *writer, const struct invitation *invitation)
{
    write_string(writer, invitation->instance);
    write_raw(writer, invitation->key, KEY_BYTES);
    write_u32(writer, invitation->background);
    for (int i = 0; i < INSTANCE_SETTINGS; i++)
        write_u32(writer, invitation->settings[i]);
}

void read_invitation(struct reader *reader, struct invitation *invitation)
{
    invitation->instance = read_string(reader);
    invitation->key = read_raw(reader, KEY_BYTES);
    invitation->background = read_u32(reader);
    for (int i = 0; i < INSTANCE_SETTINGS; i++)
        invitation->settings[i] = read_u32(reader);
}
