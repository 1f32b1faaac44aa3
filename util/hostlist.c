/* Gathers the entries of a file or of --host into a list that has each host once. */
#include "util/hostlist.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "util/base.h"
#include "util/error.h"
#include "util/hostline.h"
#include "util/hostrange.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { MAX_LINE_BYTES = 16 * MIB };

struct line {
    char *text;
    size_t length, capacity;
};

struct known_host {
    struct host host;
    UT_hash_handle hh;
};

struct gathering {
    struct known_host *known; /* by name, and in the order first listed */
    size_t mentions;          /* repeats count, since they too take time */
    const struct host *entry; /* whose ranges are being expanded */
};

static int fail_memory(void)
{
    return fail(BUGLE_ENOMEM, "no memory for the host list");
}

static void host_clear(struct host *host)
{
    free(host->name);
    free(host->user);
}

static int learn_user(struct host *host, const char *user)
{
    if (!user)
        return 0;
    if (host->user && strcmp(host->user, user) != 0)
        return fail(BUGLE_EINVAL, "%s is listed for both the users %s and %s", host->name,
                    host->user, user);
    if (!host->user)
        host->user = strdup(user);
    return host->user ? 0 : fail_memory();
}

/* Once a host is repeated, each mention without a count stands for one slot. */
static int repeat_host(struct host *host, const struct host *entry)
{
    host->slots = MAX(host->slots, 1) + MAX(entry->slots, 1);
    if (host->slots > MAX_HOST_SLOTS)
        return fail(BUGLE_ETOOBIG, "%s has %u slots in all, and the limit is %d", host->name,
                    host->slots, MAX_HOST_SLOTS);
    return learn_user(host, entry->user);
}

static int add_host(struct gathering *gathering, const char *name)
{
    struct known_host *known = calloc(1, sizeof *known);
    if (!known)
        return fail_memory();
    known->host = (struct host){.name = strdup(name), .slots = gathering->entry->slots};
    if (known->host.name)
        HASH_ADD_KEYPTR(hh, gathering->known, known->host.name, (unsigned)strlen(name), known);
    if (known->host.name && known->hh.tbl) /* uthash clears it when memory runs out */
        return learn_user(&known->host, gathering->entry->user);
    host_clear(&known->host);
    free(known);
    return fail_memory();
}

static int gather_name(const char *name, void *context)
{
    struct gathering *gathering = context;
    struct known_host *known;
    HASH_FIND(hh, gathering->known, name, (unsigned)strlen(name), known);
    return known ? repeat_host(&known->host, gathering->entry) : add_host(gathering, name);
}

static int gather_entry(const struct host *entry, void *context)
{
    struct gathering *gathering = context;
    size_t count;
    int error = hostrange_count(entry->name, &count);
    if (error)
        return error;
    if (count > MAX_HOSTS - gathering->mentions)
        return fail(BUGLE_ETOOBIG, "\"%.300s\" takes the list past the limit of %d hosts",
                    entry->name, MAX_HOSTS);
    gathering->mentions += count;
    gathering->entry = entry;
    return hostrange_expand(entry->name, gather_name, gathering);
}

/* Moves the hosts to `list` unless there was an error, and frees everything else. */
static int finish(struct gathering *gathering, struct hostlist *list, int error)
{
    struct known_host *known = gathering->known;
    struct host *hosts = error ? NULL : calloc(HASH_COUNT(known), sizeof *hosts);
    *list = (struct hostlist){.hosts = hosts};
    HASH_CLEAR(hh, gathering->known);
    for (struct known_host *next; known; known = next) {
        next = known->hh.next;
        if (hosts)
            hosts[list->count++] = known->host;
        else
            host_clear(&known->host);
        free(known);
    }
    return error || hosts ? error : fail_memory();
}

int hostlist_parse(struct hostlist *list, const char *text)
{
    char *copy = strdup(text);
    struct gathering gathering = {0};
    int error = copy ? 0 : fail_memory();
    /* Lines come from --host "$(cat FILE)". */
    for (char *rest = copy; rest && !error;)
        error = hostline_parse(strsep(&rest, "\r\n"), gather_entry, &gathering);
    free(copy);
    if (!error && !gathering.known)
        error = fail(BUGLE_EINVAL, "the host list is empty");
    return finish(&gathering, list, error);
}

static int add_to_line(struct line *line, int byte)
{
    if (line->length == MAX_LINE_BYTES)
        return fail(BUGLE_ETOOBIG, "the line passes the limit of %d bytes", MAX_LINE_BYTES);
    if (line->length == line->capacity) {
        size_t capacity = MAX(line->capacity * 2, KIB);
        char *text = realloc(line->text, capacity);
        if (!text)
            return fail_memory();
        line->text = text;
        line->capacity = capacity;
    }
    line->text[line->length++] = (char)byte;
    return 0;
}

/* Ends at LF, CR LF or CR. Unlike getline, it gives up early on a file that is not text. */
static int read_line(FILE *file, struct line *line)
{
    line->length = 0;
    int byte;
    while ((byte = getc(file)) != EOF && byte != '\n' && byte != '\r') {
        if (byte == '\0')
            return fail(BUGLE_EINVAL, "a NUL byte: save the file as ASCII or UTF-8 text");
        int error = add_to_line(line, byte);
        if (error)
            return error;
    }
    if (byte == '\r' && (byte = getc(file)) != '\n')
        ungetc(byte, file);
    if (ferror(file))
        return fail(BUGLE_ESYSTEM, "cannot read the host file: %m");
    return add_to_line(line, '\0');
}

/* Any line may have one, where files from Windows were joined. */
static char *skip_byte_order_mark(char *line)
{
    size_t length = strlen(BYTE_ORDER_MARK);
    return strncmp(line, BYTE_ORDER_MARK, length) == 0 ? line + length : line;
}

static int gather_file(struct gathering *gathering, FILE *file, const char *path)
{
    struct line line = {0};
    int error = 0;
    size_t number = 0;
    while (!error && !feof(file)) {
        number++;
        error = read_line(file, &line);
        if (!error)
            error = hostline_parse(skip_byte_order_mark(line.text), gather_entry, gathering);
    }
    free(line.text);
    if (error)
        return fail(error, "%s:%zu: %s", path, number, bugle_last_error());
    return gathering->known ? 0 : fail(BUGLE_EINVAL, "%s: the host file lists no hosts", path);
}

int hostlist_read(struct hostlist *list, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(BUGLE_ESYSTEM, "%s: cannot open the host file: %m", path);
    struct gathering gathering = {0};
    int error = gather_file(&gathering, file, path);
    fclose(file);
    return finish(&gathering, list, error);
}

void hostlist_clear(struct hostlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        host_clear(&list->hosts[i]);
    free(list->hosts);
    *list = (struct hostlist){0};
}
