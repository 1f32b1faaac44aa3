#include "cli/plan.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/keyfile.h"
#include "rml/frame.h"
#include "util/error.h"
#include "util/memory.h"
#include "util/process.h"

enum { MAX_WORDS = 16 + INSTANCE_SETTINGS };

static bool is_own_address(const char *name)
{
    struct in6_addr wanted;
    struct ifaddrs *interfaces;
    int family = strchr(name, ':') ? AF_INET6 : AF_INET;
    bool found = false;
    if (inet_pton(family, name, &wanted) != 1 || getifaddrs(&interfaces) < 0)
        return false;
    for (const struct ifaddrs *own = interfaces; own && !found; own = own->ifa_next) {
        const struct sockaddr_in *v4 = (const void *)own->ifa_addr;
        const struct sockaddr_in6 *v6 = (const void *)own->ifa_addr;
        if (own->ifa_addr && own->ifa_addr->sa_family == family)
            found = family == AF_INET ? memcmp(&wanted, &v4->sin_addr, sizeof v4->sin_addr) == 0
                                      : memcmp(&wanted, &v6->sin6_addr, sizeof wanted) == 0;
    }
    freeifaddrs(interfaces);
    return found;
}

/* No name is resolved, so a DNS server that never answers costs nothing. */
static bool is_this_host(const char *name, const char *own_name)
{
    size_t label = strcspn(own_name, ".");
    return strcmp(name, own_name) == 0 || strcmp(name, "localhost") == 0 ||
           (strlen(name) == label && strncmp(name, own_name, label) == 0) || is_own_address(name);
}

static char *own_name(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, HOST_NAME_MAX);
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text_copy(name);
}

static void plan_remote(struct plan *plan, const struct host *host)
{
    plan->daemons[plan->count++] = (struct planned_daemon){
        NULL, text_copy(host->name), host->user, host->slots != HOST_SLOTS_AUTO, host->slots};
}

static void plan_hosts(struct plan *plan, struct hostlist *hosts)
{
    struct planned_daemon *root = &plan->daemons[plan->count++];
    *root = (struct planned_daemon){.host = own_name(), .slots_are_given = hosts->count > 0};
    for (size_t i = 0; i < hosts->count; i++) {
        struct host *host = &hosts->hosts[i];
        if (!is_this_host(host->name, root->host)) {
            plan_remote(plan, host);
            continue;
        }
        root->slots += host->slots;
        root->slots_are_given = root->slots > 0;
        free(host->name);
        host->name = text_copy(root->host);
    }
}

static void plan_all_here(struct plan *plan, uint32_t count)
{
    plan->all_here = true;
    for (; plan->count < count; plan->count++)
        plan->daemons[plan->count].host = text_format("local%u", plan->count);
}

int plan_make(struct plan *plan, const struct arguments *arguments, struct hostlist *hosts,
              const char *name)
{
    uint32_t here = 0;
    *plan = (struct plan){0};
    int error = flag_number(arguments, FLAG_DAEMONS, 1, MAX_DAEMONS, &here);
    for (enum setting setting = 0; !error && setting < INSTANCE_SETTINGS; setting++)
        error = setting_read(setting, arguments->flags[setting], &plan->settings[setting]);
    if (error || (name && (error = instance_check_name(name))) ||
        (error = process_sibling("bugled", plan->program)))
        return error;
    if (!arguments->flags[FLAG_KEY_FILE])
        arc4random_buf(plan->key, KEY_BYTES);
    else if ((error = keyfile_read(arguments->flags[FLAG_KEY_FILE], plan->key)))
        return error;
    if (hosts->count >= MAX_DAEMONS)
        return fail(BUGLE_ETOOBIG, "an instance has at most %d hosts", MAX_DAEMONS - 1);
    if (name)
        snprintf(plan->instance, sizeof plan->instance, "%s", name);
    else
        instance_invent_name(plan->instance);
    plan->daemons = NEW_ARRAY(struct planned_daemon, here + hosts->count + 1);
    if (here)
        plan_all_here(plan, here);
    else
        plan_hosts(plan, hosts);
    return 0;
}

int plan_growth(struct plan *plan, const struct invitation *invitation, uint32_t first,
                const struct hostlist *hosts, uint32_t here)
{
    *plan = (struct plan){.background = invitation->background, .first = first, .count = first};
    snprintf(plan->instance, sizeof plan->instance, "%s", invitation->instance);
    memcpy(plan->settings, invitation->settings, sizeof plan->settings);
    memcpy(plan->key, invitation->key, KEY_BYTES);
    plan->daemons = NEW_ARRAY(struct planned_daemon, first + here + hosts->count);
    if (here)
        plan_all_here(plan, first + here);
    for (size_t i = 0; i < hosts->count; i++)
        plan_remote(plan, &hosts->hosts[i]);
    return process_sibling("bugled", plan->program);
}

void plan_clear(struct plan *plan)
{
    for (uint32_t i = 0; i < plan->count; i++)
        free(plan->daemons[i].host);
    free(plan->daemons);
    explicit_bzero(plan, sizeof *plan);
}

/* ---- Commands ---- */

static char **daemon_words(const struct plan *plan, uint32_t number)
{
    const struct planned_daemon *daemon = &plan->daemons[number];
    char **words = NEW_ARRAY(char *, MAX_WORDS), **next = words;
    *next++ = text_copy(plan->program);
    *next++ = text_format("--instance=%s", plan->instance);
    *next++ = text_format("--daemon=%u", number);
    *next++ = text_format("--host=%s", daemon->host);
    if (daemon->slots_are_given)
        *next++ = text_format("--slots=%u", daemon->slots);
    if (plan->count > 1)
        *next++ = text_format("--listen=%s", plan->all_here ? "loopback" : "everywhere");
    if (plan->background)
        *next++ = text_copy("--background");
    if (number != ROOT_DAEMON)
        *next++ = text_copy("--orphan");
    for (int i = 0; i < INSTANCE_SETTINGS; i++)
        *next++ = text_format("--%s=%u", setting_infos[i].flag, plan->settings[i]);
    return words;
}

/* ssh hands one string to the login shell. Single quotes mean the same to all of those. */
static char *for_shell(char **words)
{
    struct writer line = {0};
    write_raw(&line, "exec", strlen("exec"));
    for (; *words; words++) {
        write_raw(&line, " '", 2);
        for (const char *c = *words; *c; c++)
            write_raw(&line, *c == '\'' ? "'\\''" : c, *c == '\'' ? 4 : 1);
        write_raw(&line, "'", 1);
    }
    write_raw(&line, "", 1);
    return must(line.failed ? NULL : line.bytes);
}

bool plan_is_remote(const struct plan *plan, uint32_t daemon)
{
    return daemon != ROOT_DAEMON && !plan->all_here;
}

char **plan_command(const struct plan *plan, uint32_t number)
{
    const struct planned_daemon *daemon = &plan->daemons[number];
    char **words = daemon_words(plan, number);
    if (!plan_is_remote(plan, number))
        return words;
    char **remote = NEW_ARRAY(char *, MAX_WORDS);
    remote[0] = text_copy("ssh");
    remote[1] = text_copy("-x");
    remote[2] = text_copy("-T"); /* a terminal would echo the key, and hang up on the daemon */
    remote[3] =
        daemon->user ? text_format("%s@%s", daemon->user, daemon->host) : text_copy(daemon->host);
    remote[4] = for_shell(words);
    words_free(words);
    return remote;
}

void words_free(char **words)
{
    for (char **word = words; *word; word++)
        free(*word);
    free(words);
}
