/* How whoever starts a daemon talks with it, on its standard input and output.
 *
 * A daemon that will listen first reads the instance's key, as a line of hex. It reports
 * "listening", then reads a line "DAEMON ADDRESS..." for each ancestor, nearest first, ending with
 * the root's. Once it has joined it reports "ready", or else "failed". The root ends the instance
 * when its input closes, unless it has read BOOT_DETACH. */
#ifndef OOB_BOOT_H
#define OOB_BOOT_H

#include "rml/wire.h"
#include "util/settings.h"

enum { KEY_BYTES = 32, BOOT_DETACH = 'd' };

enum boot_news {
    BOOT_LISTENING, /* on these addresses */
    BOOT_READY,     /* in this run directory */
    BOOT_FAILED,    /* for this reason */
    BOOT_NOISE      /* the line is not a daemon's: a login banner, say, or a complaint of ssh's */
};

void boot_report(int fd, enum boot_news news, const char *detail);

/* Reads one line, without its newline. `*detail` points into it, or to static text. A daemon of
 * another protocol version counts as failed. */
enum boot_news boot_parse(const char *line, const char **detail);

/* What the root hands to whoever will start more daemons for its instance. */
struct invitation {
    const char *instance;
    const uint8_t *key;
    bool background;
    uint32_t settings[INSTANCE_SETTINGS];
};

void write_invitation(struct writer *writer, const struct invitation *invitation);
/* The invitation borrows the reader's bytes. */
void read_invitation(struct reader *reader, struct invitation *invitation);

#endif
