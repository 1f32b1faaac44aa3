#include <jansson.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/roll.h"
#include "util/clock.h"
#include "util/memory.h"

enum {
    EXIT_SOME_DOWN = 1,
    EXIT_NO_ANSWER = 2,
    TIMEOUT_S = 2,
    TIMEOUT_MAX_S = 3600,
    DRAWN_LEVELS = 8
};

static const char *const state_names[] = {[MEMBER_STARTING] = "starting",
                                          [MEMBER_UP] = "up",
                                          [MEMBER_SUSPECT] = "suspect",
                                          [MEMBER_LOST] = "lost",
                                          [MEMBER_LEFT] = "left"};

/* ---- JSON ---- */

static json_t *words_as_json(const char *text)
{
    json_t *words = json_array();
    for (size_t length; (length = strcspn(text, " ")); text += length + (text[length] != '\0'))
        json_array_append_new(words, json_stringn(text, length));
    return words;
}

static void print_json(const struct roll *roll)
{
    json_t *daemons = json_array();
    for (const struct member *m = roll->members; m < roll->members + roll->count; m++)
        json_array_append_new(
            daemons, json_pack("{sI,so?,sI,so,ss,sI,so}", "rank", (json_int_t)m->daemon, "host",
                               json_string(m->host), "pid", (json_int_t)m->pid, "parent",
                               m->parent == NO_DAEMON ? json_null() : json_integer(m->parent),
                               "state", state_names[m->state], "slots", (json_int_t)m->slots,
                               "listen", words_as_json(m->addresses)));
    json_t *status = must(json_pack("{so}", "daemons", daemons));
    json_dumpf(status, stdout, 0);
    putchar('\n');
    json_decref(status);
}

/* ---- The tree ---- */

static int compare_member(const void *daemon, const void *member)
{
    uint32_t left = *(const uint32_t *)daemon, right = ((const struct member *)member)->daemon;
    return (left > right) - (left < right);
}

static void link_tree(const struct roll *roll)
{
    for (size_t i = roll->count; i-- > 1;) {
        struct member *member = &roll->members[i];
        member->above = bsearch(&member->parent, roll->members, i, sizeof *member, compare_member);
        if (!member->above) /* Its parent has not joined yet. */
            member->above = roll->members;
        member->next_sibling = member->above->first_child;
        member->above->first_child = member;
    }
    for (size_t i = 1; i < roll->count; i++)
        roll->members[i].depth = roll->members[i].above->depth + 1;
}

static const struct member *next_in_tree(const struct member *member)
{
    if (member->first_child)
        return member->first_child;
    while (member && !member->next_sibling)
        member = member->above;
    return member ? member->next_sibling : NULL;
}

enum { BRANCH_BYTES = 3, LABEL_BYTES = DRAWN_LEVELS * BRANCH_BYTES + 12 };

static int draw_label(const struct member *member, char label[LABEL_BYTES])
{
    size_t levels = MIN(member->depth, DRAWN_LEVELS);
    int digits = snprintf(label + levels * BRANCH_BYTES, 12, "%u", member->daemon);
    const struct member *step = member;
    for (size_t level = levels; level-- > 0; step = step->above) {
        const char *own = step->next_sibling ? "|- " : "`- ",
                   *past = step->next_sibling ? "|  " : "   ";
        memcpy(label + level * BRANCH_BYTES, step == member ? own : past, BRANCH_BYTES);
    }
    return (int)levels * BRANCH_BYTES + digits;
}

static void print_tree(const struct roll *roll)
{
    char label[LABEL_BYTES];
    int label_width = (int)strlen("DAEMON"), host_width = (int)strlen("HOST");
    link_tree(roll);
    for (const struct member *m = roll->members; m < roll->members + roll->count; m++) {
        int width = draw_label(m, label);
        label_width = MAX(label_width, width);
        host_width = MAX(host_width, (int)strlen(m->host));
    }
    printf("%zu of %zu daemons are up\n", roll->up, roll->count);
    printf("%-*s  %-*s  %-7s  %7s  %5s  %s\n", label_width, "DAEMON", host_width, "HOST", "STATE",
           "PID", "SLOTS", "LISTEN");
    for (const struct member *m = roll->count ? roll->members : NULL; m; m = next_in_tree(m)) {
        draw_label(m, label);
        const char *address = *m->addresses ? m->addresses : "-";
        printf("%-*s  %-*s  %-7s  %7u  %5u  %.*s\n", label_width, label, host_width, m->host,
               state_names[m->state], m->pid, m->slots, (int)strcspn(address, " "), address);
    }
}

static int run(const struct arguments *arguments)
{
    uint32_t timeout_s = TIMEOUT_S;
    struct roll roll;
    bugle_t *b;
    if (flag_number(arguments, FLAG_TIMEOUT, 1, TIMEOUT_MAX_S, &timeout_s) < 0)
        return complain_of_error(EXIT_USAGE);
    uint64_t deadline_ns = deadline_after((int)timeout_s * MS_PER_S);
    if (connect_to_instance(arguments, true, timeout_until(deadline_ns), &b) < 0)
        return complain_of_error(EXIT_NO_ANSWER);
    int error = roll_fetch(b, timeout_until(deadline_ns), &roll);
    if (error)
        complain(EXIT_NO_ANSWER, "cannot ask the root: %s", bugle_last_error());
    bugle_close(b);
    if (error)
        return EXIT_NO_ANSWER;
    (arguments->flags[FLAG_JSON] ? print_json : print_tree)(&roll);
    int exit_status = roll.up == roll.count ? EXIT_SUCCESS : EXIT_SOME_DOWN;
    roll_clear(&roll);
    return exit_status;
}

const struct command status_command = {
    "status",
    "",
    "Show the tree of daemons",
    "It exits 0 when all are up, 1 when some are not, and 2 when no instance\n"
    "answers. The timeout is 2 seconds by default.\n\n"
    "Example: bugle status --json | jq -r '.daemons[].host'\n",
    FLAG_BIT(FLAG_JSON) | FLAG_BIT(FLAG_TIMEOUT),
    run};
