/* Any text gives a printable error or a list that is safe to hand to ssh. */
#include "util/hostlist.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bugle/types.h>

#include "test/fuzz/fuzz.h"
#include "util/base.h"

static bool is_safe(const char *word)
{
    for (const char *next = word; *next; next++)
        if (!isalnum((unsigned char)*next) && !strchr("._-:%@", *next))
            return false;
    return *word && *word != '-';
}

static void check(struct hostlist *list, int error)
{
    assert(error ? list->count == 0 : list->count > 0);
    for (const char *next = error ? bugle_last_error() : ""; *next; next++)
        assert(isprint((unsigned char)*next));
    for (size_t i = 0; i < list->count; i++) {
        const struct host *host = &list->hosts[i];
        assert(is_safe(host->name) && (!host->user || is_safe(host->user)));
        assert(host->slots <= MAX_HOST_SLOTS);
    }
    hostlist_clear(list);
}

static int read_as_file(struct hostlist *list, const uint8_t *bytes, size_t length)
{
    int file = memfd_create("hosts", 0);
    if (write(file, bytes, length) != (ssize_t)length)
        abort();
    char path[sizeof "/proc/self/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    int error = hostlist_read(list, path);
    close(file);
    return error;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct hostlist list = {0};
    check(&list, read_as_file(&list, bytes, length));
    char *text = strndup((const char *)bytes, length);
    check(&list, hostlist_parse(&list, text));
    free(text);
    return 0;
}
