#include "cli/instance.h"
#include "cli/roll.h"
#include "libclient/request.h"
#include "rml/frame.h"
#include "util/memory.h"

enum { ANSWER_MS = 30 * MS_PER_S };

static int compare_hosts(const void *a, const void *b)
{
    return strcmp(((const struct member *)a)->host, ((const struct member *)b)->host);
}

/* A host that is lost may come back, as a new daemon. */
static int check_new(bugle_t *b, const struct hostlist *hosts)
{
    struct roll roll;
    int error = roll_fetch(b, ANSWER_MS, &roll);
    if (!error)
        qsort(roll.members, roll.count, sizeof *roll.members, compare_hosts);
    for (size_t i = 0; !error && i < hosts->count; i++) {
        const struct member *member =
            bsearch(&(struct member){.host = hosts->hosts[i].name}, roll.members, roll.count,
                    sizeof *member, compare_hosts);
        if (member && member->state != MEMBER_LOST)
            error = fail(BUGLE_EEXISTS, "%s has daemon %u already", member->host, member->daemon);
    }
    roll_clear(&roll);
    return error;
}

static int get_plan(bugle_t *b, const struct hostlist *hosts, uint32_t here, struct plan *plan)
{
    struct writer body = {0}, result = {0};
    struct invitation invitation;
    write_u32(&body, here + (uint32_t)hosts->count);
    write_u32(&body, here > 0);
    int error = request_call(b, ROOT_DAEMON, REQUEST_GROW, &body, ANSWER_MS, &result);
    if (error)
        return error;
    struct reader reply = reader_of(result.bytes, result.length);
    uint32_t first = read_u32(&reply);
    read_invitation(&reply, &invitation);
    error = reply.failed ? fail_plainly(BUGLE_EMALFORMED)
                         : plan_growth(plan, &invitation, first, hosts, here);
    explicit_bzero(result.bytes, result.length);
    writer_free(&result);
    return error;
}

static int grow(bugle_t *b, const struct hostlist *hosts, uint32_t here)
{
    struct plan plan = {0};
    struct roll roll = {0};
    struct instance instance;
    int exit_status = EXIT_FAILURE;
    /* The root of a one-host instance has no address until it has been asked to grow. */
    if (check_new(b, hosts) < 0 || get_plan(b, hosts, here, &plan) < 0 ||
        roll_fetch(b, ANSWER_MS, &roll) < 0)
        complain_of_error(EXIT_FAILURE);
    for (size_t i = 0; i < roll.count; i++)
        if (roll.members[i].daemon < plan.first && roll.members[i].state != MEMBER_LOST)
            plan.daemons[roll.members[i].daemon].addresses = roll.members[i].addresses;
    if (roll.count && instance_start(&instance, &plan))
        exit_status = EXIT_SUCCESS;
    plan_clear(&plan);
    roll_clear(&roll);
    return exit_status;
}

static int run(const struct arguments *arguments)
{
    struct hostlist hosts = {0};
    uint32_t here = 0;
    bugle_t *b = NULL;
    if (flag_number(arguments, FLAG_DAEMONS, 1, MAX_DAEMONS, &here) < 0 ||
        flag_hosts(arguments, &hosts) < 0)
        return complain_of_error(EXIT_USAGE);
    if (!here && !hosts.count)
        return complain(EXIT_USAGE, "give --host, --hostfile or --daemons");
    int exit_status = connect_to_instance(arguments, false, ANSWER_MS, &b) < 0
                          ? complain_of_error(EXIT_FAILURE)
                          : grow(b, &hosts, here);
    if (b)
        bugle_close(b);
    hostlist_clear(&hosts);
    return exit_status;
}

const struct command grow_command = {
    "grow",
    "",
    "Add hosts to a running instance",
    "The new daemons take the next numbers. A host that was lost may be added again.\n\n"
    "Example: bugle grow --host 'node[17-20]'\n",
    HOST_FLAGS | FLAG_BIT(FLAG_DAEMONS),
    run};
