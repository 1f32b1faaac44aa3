#include "measure.h"

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "util/base.h"

enum { FIRST_COUNT = 16, MAX_GROWTH = 20 };

enum kind { ROUND_TRIP, RATE, BANDWIDTH, KINDS };

static const struct {
    const char *name;
    const char *unit;
    size_t usual_size;
} MEASURES[KINDS] = {
    [ROUND_TRIP] = {"round-trip", "us", 64},
    [RATE] = {"rate", "M/s", 64},
    [BANDWIDTH] = {"bandwidth", "GB/s", MIB},
};

const struct options DEFAULT_OPTIONS = {.size = -1, .seconds = 0.3};

/* ---- Options ---- */

static _Noreturn void usage(const char *forms, int status)
{
    fprintf(status == 0 ? stdout : stderr,
            "Usage: %s [OPTION...] [round-trip] [rate] [bandwidth]\n"
            "  --size BYTES  of each message (64, or 1 MiB for bandwidth)\n"
            "  --count N     time exactly N messages\n"
            "  --seconds S   or as many as take at least S seconds (%g)\n"
            "  --form FORM   %s\n",
            program_invocation_short_name, DEFAULT_OPTIONS.seconds, forms);
    exit(status);
}

static double parse_number(const char *option, const char *text, double low, double high)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end != '\0' || !(number >= low && number <= high))
        errx(2, "%s wants a number from %g to %.0f, not '%s'", option, low, high, text);
    return number;
}

static enum kind parse_kind(const char *name)
{
    for (enum kind kind = 0; kind < KINDS; kind++)
        if (strcmp(name, MEASURES[kind].name) == 0)
            return kind;
    errx(2, "there is no measure '%s' (try --help)", name);
}

struct options options_parse(int argc, char **argv, const char *forms)
{
    static const struct option FLAGS[] = {
        {"size", required_argument, NULL, 's'},    {"count", required_argument, NULL, 'c'},
        {"seconds", required_argument, NULL, 't'}, {"form", required_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    struct options options = DEFAULT_OPTIONS;
    int flag;
    while ((flag = getopt_long_only(argc, argv, "", FLAGS, NULL)) != -1) {
        if (flag == 's')
            options.size = (long)parse_number("--size", optarg, 0, 1024.0 * MIB);
        else if (flag == 'c')
            options.count = (long)parse_number("--count", optarg, 1, 1e12);
        else if (flag == 't')
            options.seconds = parse_number("--seconds", optarg, 0.001, 3600);
        else if (flag == 'f')
            options.form = optarg;
        else
            usage(forms, flag == 'h' ? 0 : 2);
    }
    for (int i = optind; i < argc; i++)
        options.measures |= 1U << parse_kind(argv[i]);
    return options;
}

size_t options_room(const struct options *options)
{
    if (options->size < 0)
        return MEASURES[BANDWIDTH].usual_size;
    return MAX((size_t)options->size, (size_t)REPLY_BYTES);
}

void *payload_create(size_t size)
{
    void *payload = malloc(size);
    if (!payload)
        err(1, "cannot allocate %zu bytes", size);
    return memset(payload, 'x', size);
}

/* ---- Timing ---- */

struct trial {
    exchange_fn *lead;
    void *context;
    enum kind kind;
    size_t size;
    long count;
};

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double trial_time(const struct trial *trial)
{
    struct exchange exchange = {.rounds = 1, .burst = trial->count, .size = trial->size};
    if (trial->kind == ROUND_TRIP) {
        exchange.rounds = trial->count;
        exchange.burst = 1;
    }
    double start = now_seconds();
    trial->lead(trial->context, &exchange);
    return now_seconds() - start;
}

/* Raises the count until one run lasts long enough. The shorter runs serve to warm up. */
static double trial_time_at_least(struct trial *trial, double wanted_seconds)
{
    for (;;) {
        double seconds = trial_time(trial);
        if (seconds >= wanted_seconds)
            return seconds;
        double growth = MIN(1.3 * wanted_seconds / seconds, MAX_GROWTH);
        trial->count = (long)((double)trial->count * growth);
    }
}

static double trial_value(const struct trial *trial, double seconds)
{
    double per_second = (double)trial->count / seconds;
    if (trial->kind == ROUND_TRIP)
        return 1e6 / per_second;
    if (trial->kind == RATE)
        return per_second / 1e6;
    return per_second * (double)trial->size / 1e9;
}

void measure_exchanges(const struct options *options, exchange_fn *lead, void *context)
{
    /* The first exchange waits for the other side to start and connect. */
    lead(context, &(struct exchange){.rounds = 1, .burst = 1, .size = REPLY_BYTES});

    for (enum kind kind = 0; kind < KINDS; kind++) {
        if (options->measures && !(options->measures & 1U << kind))
            continue;
        struct trial trial = {
            .lead = lead,
            .context = context,
            .kind = kind,
            .size = options->size < 0 ? MEASURES[kind].usual_size : (size_t)options->size,
            .count = options->count ? options->count : FIRST_COUNT,
        };
        double seconds = trial_time_at_least(&trial, options->count ? 0 : options->seconds);
        printf("%s %.4f %s\n", MEASURES[kind].name, trial_value(&trial, seconds),
               MEASURES[kind].unit);
        fflush(stdout);
    }
}

/* ---- Exchanges over a channel ---- */

struct side {
    struct channel channel;
    void *payload;
};

/* A round trip carries the same size both ways. */
static size_t reply_size(const struct exchange *exchange)
{
    return exchange->burst == 1 ? exchange->size : REPLY_BYTES;
}

/* Tells the follower what comes next, which adds one round trip to the time. */
static void announce(const struct channel *channel, const struct exchange *exchange)
{
    channel->send(channel->context, exchange, sizeof *exchange, 1);
}

static void lead_exchange(void *context, const struct exchange *exchange)
{
    const struct side *side = context;
    const struct channel *channel = &side->channel;
    announce(channel, exchange);
    channel->receive(channel->context, REPLY_BYTES, 1);
    for (long round = 0; round < exchange->rounds; round++) {
        channel->send(channel->context, side->payload, exchange->size, exchange->burst);
        channel->receive(channel->context, reply_size(exchange), 1);
    }
}

static void follow_exchanges(const struct side *side)
{
    const struct channel *channel = &side->channel;
    for (;;) {
        struct exchange exchange;
        memcpy(&exchange, channel->receive(channel->context, sizeof exchange, 1), sizeof exchange);
        if (exchange.rounds == 0)
            return;
        channel->send(channel->context, side->payload, REPLY_BYTES, 1);
        for (long round = 0; round < exchange.rounds; round++) {
            channel->receive(channel->context, exchange.size, exchange.burst);
            channel->send(channel->context, side->payload, reply_size(&exchange), 1);
        }
    }
}

void measure_channel(const struct options *options, const struct channel *channel, bool leads)
{
    struct side side = {*channel, payload_create(options_room(options))};
    if (leads) {
        measure_exchanges(options, lead_exchange, &side);
        announce(channel, &(struct exchange){.rounds = 0});
    } else {
        follow_exchanges(&side);
    }
    free(side.payload);
}
