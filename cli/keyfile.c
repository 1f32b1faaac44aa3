#include "cli/keyfile.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"
#include "util/hex.h"

enum { DIGITS = 2 * KEY_BYTES };

int keyfile_create(const char *path)
{
    uint8_t key[KEY_BYTES];
    char line[DIGITS + 1];
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR), error = 0;
    if (fd < 0)
        return fail(BUGLE_ESYSTEM, "cannot make %s: %m", path);
    arc4random_buf(key, sizeof key);
    hex_encode(line, key, sizeof key);
    line[DIGITS] = '\n';
    if (write(fd, line, sizeof line) != sizeof line || fsync(fd) < 0) {
        error = fail(BUGLE_ESYSTEM, "cannot write %s: %m", path);
        unlink(path);
    }
    explicit_bzero(key, sizeof key);
    explicit_bzero(line, sizeof line);
    close(fd);
    return error;
}

static int check(int fd, const char *path)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return fail(BUGLE_EREFUSED, "the key file %s is not a plain file", path);
    if (status.st_uid != geteuid())
        return fail(BUGLE_EREFUSED, "the key file %s belongs to user %u, not to you (%u)", path,
                    status.st_uid, geteuid());
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return fail(BUGLE_EREFUSED, "the key file %s has mode %03o, but must have 600 or 400", path,
                    status.st_mode & ACCESSPERMS);
    return 0;
}

static int parse(int fd, const char *path, uint8_t key[KEY_BYTES])
{
    char text[2 * DIGITS] = "";
    bool sound = read(fd, text, sizeof text - 1) >= DIGITS &&
                 !text[DIGITS + strspn(text + DIGITS, " \t\r\n")];
    text[DIGITS] = '\0';
    sound = sound && hex_decode(key, KEY_BYTES, text);
    explicit_bzero(text, sizeof text);
    return sound ? 0
                 : fail(BUGLE_EMALFORMED, "%s does not hold %d hex digits (see bugle keygen)", path,
                        DIGITS);
}

int keyfile_read(const char *path, uint8_t key[KEY_BYTES])
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ELOOP
                   ? fail(BUGLE_EREFUSED,
                          "the key file %s is a symbolic link: name the file itself", path)
                   : fail(BUGLE_ESYSTEM, "cannot read the key file %s: %m", path);
    int error = check(fd, path);
    if (!error)
        error = parse(fd, path, key);
    close(fd);
    return error;
}
