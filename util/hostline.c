#include "util/hostline.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "util/base.h"
#include "util/error.h"

#define BLANKS " \t\r\n\v\f"
#define DIGITS "0123456789"
/* Names and users reach ssh's command line and a remote shell, so they hold nothing else. */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-"

enum { MAX_USER_BYTES = 255 };

/* What follows the hosts of a line, and applies to each. A number that is not given is 0. */
struct options {
    uint32_t slots, max_slots;
    char *user;
};

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

/* Ends `text` at its first `separator`, and returns what followed, or NULL. */
static char *cut_at(char *text, char separator)
{
    char *place = strchr(text, separator);
    if (!place)
        return NULL;
    *place = '\0';
    return place + 1;
}

/* Spares an IPv6 zone, since the case of an interface's name matters. */
static void lower_case(char *text)
{
    for (; *text && *text != '%'; text++)
        if (*text >= 'A' && *text <= 'Z')
            *text += 'a' - 'A';
}

/* Checked first, so that errors can quote the line without upsetting a terminal. */
static int check_characters(const char *line)
{
    for (const unsigned char *next = (const unsigned char *)line; *next; next++)
        if (!isascii(*next) || (iscntrl(*next) && !strchr(BLANKS, *next)))
            return fail(BUGLE_EINVAL, "byte 0x%02x in column %td is not printable ASCII", *next,
                        (const char *)next - line + 1);
    return 0;
}

/* Leaves one space between words, and none around '=' or ','. */
static void close_up(char *line)
{
    char *end = line;
    for (const char *next = line; *next;) {
        size_t blanks = strspn(next, BLANKS);
        if (!blanks) {
            *end++ = *next++;
            continue;
        }
        next += blanks;
        if (end > line && !strchr("=,", end[-1]) && *next && !strchr("=,", *next))
            *end++ = ' ';
    }
    *end = '\0';
}

static int set_slots(uint32_t *slots, const char *text)
{
    unsigned long long number = consists_of(text, DIGITS) ? strtoull(text, NULL, 10) : 0;
    if (number < 1 || number > MAX_HOST_SLOTS)
        return fail(BUGLE_EINVAL, "the slot count \"%.300s\" is not a number from 1 to %d", text,
                    MAX_HOST_SLOTS);
    if (*slots && *slots != number)
        return fail(BUGLE_EINVAL, "the slot count is given as both %u and %s", *slots, text);
    *slots = (uint32_t)number;
    return 0;
}

static int set_user(char **user, char *text)
{
    /* A directory service's accounts look like ann@example.org. */
    if (!consists_of(text, NAME_CHARACTERS "@") || *text == '-' || strlen(text) > MAX_USER_BYTES)
        return fail(BUGLE_EINVAL, "\"%.300s\" is not a user name", text);
    if (*user && strcmp(*user, text) != 0)
        return fail(BUGLE_EINVAL, "the user is given as both %s and %s", *user, text);
    *user = text;
    return 0;
}

static bool is_one_of(const char *key, const char *const *keys)
{
    while (*keys && strcmp(key, *keys) != 0)
        keys++;
    return *keys != NULL;
}

static int set_option(struct options *options, char *key, char *value)
{
    static const char *const slots_keys[] = {"slots", "cpu", "count", NULL};
    static const char *const max_slots_keys[] = {"max_slots", "max-slots", NULL};
    static const char *const user_keys[] = {"user", "username", NULL};
    lower_case(key);
    if (is_one_of(key, slots_keys))
        return set_slots(&options->slots, value);
    if (is_one_of(key, max_slots_keys))
        return set_slots(&options->max_slots, value);
    if (is_one_of(key, user_keys))
        return set_user(&options->user, value);
    return fail(BUGLE_EINVAL, "unknown setting \"%.300s\" (use slots=, max_slots= or user=)", key);
}

/* Grid Engine follows a host's count with its queue, as QUEUE@HOST, and its processors. */
static bool is_grid_engine_queue(const char *word)
{
    return strchr(word, '@') && !strchr(word, '=');
}

static int parse_options(struct options *options, char *words)
{
    for (size_t column = 2; words; column++) {
        char *word = strsep(&words, " ");
        if (column == 3 && options->slots && is_grid_engine_queue(word))
            return 0;
        char *value = cut_at(word, '=');
        if (!value && (column > 2 || !isdigit((unsigned char)*word)))
            return fail(BUGLE_EINVAL,
                        "\"%.300s\" is not a slot count or KEY=VALUE (put commas between hosts)",
                        word);
        int error = value ? set_option(options, word, value) : set_slots(&options->slots, word);
        if (error)
            return error;
    }
    return 0;
}

/* It may end with a zone, as in fe80::1%eth0. */
static bool is_ipv6_address(const char *text)
{
    char address[INET6_ADDRSTRLEN] = "";
    size_t length = strcspn(text, "%");
    if (length >= sizeof address)
        return false;
    memcpy(address, text, length);
    struct in6_addr parsed;
    return inet_pton(AF_INET6, address, &parsed) == 1 &&
           (!text[length] || consists_of(text + length + 1, NAME_CHARACTERS));
}

static bool is_bracketed_address(const char *text)
{
    return *text == '[' && text[strcspn(text, ":]")] == ':';
}

/* [ADDRESS] or [ADDRESS]:SLOTS. */
static int parse_bracketed_address(struct host *host, char *text)
{
    char *after = cut_at(text, ']');
    host->name = text + 1;
    if (!after || (*after && *after != ':') || !is_ipv6_address(host->name))
        return fail(BUGLE_EINVAL, "bad IPv6 address \"%.300s\" (write it as in [fd00::1]:2)",
                    host->name);
    return *after ? set_slots(&host->slots, after + 1) : 0;
}

/* NAME or NAME:SLOTS. Whoever expands the name checks what its brackets hold. */
static int parse_name(struct host *host, char *text)
{
    if (strchr(text, ':') != strrchr(text, ':'))
        return fail(BUGLE_EINVAL, "\"%.300s\" is neither HOST:SLOTS nor an IPv6 address", text);
    char *slots = cut_at(text, ':');
    host->name = text;
    if (!consists_of(text, NAME_CHARACTERS "[,]") || strchr("-.", *text))
        return fail(BUGLE_EINVAL, "\"%.300s\" is not a host name", text);
    bool count_followed_blank = slots && !*slots && host->slots; /* as in "alpha: 4" */
    return slots && !count_followed_blank ? set_slots(&host->slots, slots) : 0;
}

static int parse_host(struct host *host, char *text)
{
    char *at = strrchr(text, '@');
    if (at) {
        *at = '\0';
        int error = set_user(&host->user, text);
        if (error)
            return error;
        text = at + 1;
    }
    if (is_bracketed_address(text))
        return parse_bracketed_address(host, text);
    if (!is_ipv6_address(text))
        return parse_name(host, text);
    host->name = text;
    return 0;
}

/* As in Open MPI, a host that has only a maximum gets that many. */
static int apply_max_slots(struct host *host, uint32_t max_slots)
{
    if (max_slots && host->slots > max_slots)
        return fail(BUGLE_EINVAL, "%.300s has %u slots, more than its max_slots=%u", host->name,
                    host->slots, max_slots);
    if (!host->slots)
        host->slots = max_slots;
    return 0;
}

/* Like strsep at a comma, but a comma in brackets belongs to a range. */
static char *take_entry(char **entries)
{
    char *entry = *entries;
    char *end = entry;
    for (bool in_brackets = false; *end && (in_brackets || *end != ','); end++)
        in_brackets = *end == '[' || (in_brackets && *end != ']');
    *entries = *end ? end + 1 : NULL;
    *end = '\0';
    return entry;
}

static int parse_entry(struct host *host, char *entry, const struct options *options)
{
    *host = (struct host){.user = options->user, .slots = options->slots};
    int error = parse_host(host, entry);
    if (error)
        return error;
    lower_case(host->name);
    /* The resolver would take the 4 of "alpha,4" for the address 0.0.0.4. */
    if (consists_of(host->name, DIGITS))
        return fail(BUGLE_EINVAL, "\"%.300s\" is not a host name (for slots, write HOST:SLOTS)",
                    host->name);
    return apply_max_slots(host, options->max_slots);
}

int hostline_parse(char *line, hostline_visit *visit, void *context)
{
    cut_at(line, '#');
    int error = check_characters(line);
    if (error)
        return error;
    close_up(line);
    struct options options = {0};
    error = parse_options(&options, cut_at(line, ' '));
    while (line && !error) {
        char *entry = take_entry(&line);
        if (!*entry)
            continue;
        struct host host;
        error = parse_entry(&host, entry, &options);
        if (!error)
            error = visit(&host, context);
    }
    return error;
}
