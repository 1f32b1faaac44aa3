/* The matcher must always agree with a model that looks at everything. */
#include "rml/match.h"

#include "test/unit/memory.h"
#include "test/unit/random.h"
#include "test/unit/unit.h"

enum { SLOTS = 128, SEEDS = 20, STEPS = 10000, STEPS_PER_TIDE = 1000 };

struct trial {
    struct random random;
    uint32_t masks, tags; /* how many different ones there are */
    struct matcher matcher;
    uint64_t clock;
    struct match_receive receives[SLOTS];
    uint64_t posted_at[SLOTS]; /* 0 when not posted */
    struct match_message messages[SLOTS];
    bool is_waiting[SLOTS];
};

static bool model_accepts(bugle_match_t pattern, bugle_name_t from, uint64_t tag)
{
    if (pattern.from.job != ANY_JOB && pattern.from.job != from.job)
        return false;
    if (pattern.from.rank != BUGLE_ANY_RANK && pattern.from.rank != from.rank)
        return false;
    return (pattern.tag | pattern.ignore) == (tag | pattern.ignore);
}

static struct match_receive *model_find_receive(struct trial *trial, bugle_name_t from,
                                                uint64_t tag)
{
    struct match_receive *first = NULL;
    uint64_t earliest = UINT64_MAX;
    for (size_t i = 0; i < SLOTS; i++) {
        uint64_t time = trial->posted_at[i];
        if (time && time < earliest && model_accepts(trial->receives[i].pattern, from, tag)) {
            first = &trial->receives[i];
            earliest = time;
        }
    }
    return first;
}

static struct match_message *model_find_message(struct trial *trial, bugle_match_t pattern)
{
    struct match_message *first = NULL;
    for (size_t i = 0; i < SLOTS; i++) {
        struct match_message *message = &trial->messages[i];
        if (trial->is_waiting[i] && model_accepts(pattern, message->from, message->tag) &&
            (!first || message->arrival < first->arrival))
            first = message;
    }
    return first;
}

/* Uses both ends of the 64 bits. */
static uint64_t spread(uint64_t number)
{
    return number >> 1 | number << 63;
}

static bugle_name_t some_name(struct trial *trial)
{
    uint32_t job = random_below(&trial->random, 2);
    return (bugle_name_t){job, random_below(&trial->random, 3)};
}

static uint64_t some_tag(struct trial *trial)
{
    return spread(random_below(&trial->random, trial->tags));
}

static bugle_match_t some_pattern(struct trial *trial)
{
    bugle_match_t pattern = {.from = some_name(trial)};
    pattern.tag = some_tag(trial);
    pattern.ignore = spread(random_below(&trial->random, trial->masks));
    if (random_one_in(&trial->random, 50))
        pattern.ignore = UINT64_MAX;
    if (random_one_in(&trial->random, 4))
        pattern.from.rank = BUGLE_ANY_RANK;
    else if (random_one_in(&trial->random, 3))
        pattern.from = (bugle_name_t){ANY_JOB, BUGLE_ANY_RANK};
    return pattern;
}

static void post(struct trial *trial, size_t slot)
{
    if (trial->posted_at[slot])
        return;
    struct match_receive *receive = &trial->receives[slot];
    random_fill(&trial->random, receive, sizeof *receive); /* callers need not zero it */
    receive->pattern = some_pattern(trial);
    int error = matcher_add_receive(&trial->matcher, receive);
    assert_true(!error || (error == BUGLE_ENOMEM && allocations_left == 0));
    if (!error)
        trial->posted_at[slot] = ++trial->clock;
}

static void cancel(struct trial *trial, size_t slot)
{
    if (trial->posted_at[slot])
        matcher_remove_receive(&trial->matcher, &trial->receives[slot]);
    trial->posted_at[slot] = 0;
}

/* A message that has been here before may come back with its old time of arrival. */
static void arrive(struct trial *trial, size_t slot)
{
    if (trial->is_waiting[slot])
        return;
    struct match_message *message = &trial->messages[slot];
    if (!message->arrival || !random_one_in(&trial->random, 8)) {
        random_fill(&trial->random, message, sizeof *message);
        message->from = some_name(trial);
        message->tag = some_tag(trial);
        message->arrival = ++trial->clock;
    }
    matcher_add_message(&trial->matcher, message);
    trial->is_waiting[slot] = true;
}

static void discard(struct trial *trial, size_t slot)
{
    if (trial->is_waiting[slot])
        matcher_remove_message(&trial->matcher, &trial->messages[slot]);
    trial->is_waiting[slot] = false;
}

static void compare_receives(struct trial *trial, bool consume)
{
    bugle_name_t from = some_name(trial);
    uint64_t tag = some_tag(trial);
    struct match_receive *found = matcher_find_receive(&trial->matcher, from, tag);
    assert_ptr_equal(found, model_find_receive(trial, from, tag));
    if (found && consume)
        cancel(trial, (size_t)(found - trial->receives));
}

static void compare_messages(struct trial *trial, bool consume)
{
    bugle_match_t pattern = some_pattern(trial);
    struct match_message *found = matcher_find_message(&trial->matcher, &pattern);
    assert_ptr_equal(found, model_find_message(trial, pattern));
    if (found && consume)
        discard(trial, (size_t)(found - trial->messages));
}

/* The queues fill while the tide rises, and run dry while it falls. */
static void step(struct trial *trial, bool is_rising)
{
    size_t slot = random_below(&trial->random, SLOTS);
    if (random_one_in(&trial->random, 10) != is_rising) {
        post(trial, slot);
        arrive(trial, slot);
    } else {
        cancel(trial, slot);
        discard(trial, slot);
    }
    bool consume = random_one_in(&trial->random, is_rising ? 4 : 2);
    compare_receives(trial, consume);
    compare_messages(trial, consume);
}

static void run_trials(uint32_t masks, uint32_t tags, bool memory_is_short)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct trial trial = {.random = {seed}, .masks = masks, .tags = tags};
        matcher_init(&trial.matcher);
        for (size_t i = 0; i < STEPS; i++) {
            allocations_left = memory_is_short ? random_below(&trial.random, 4) : SIZE_MAX;
            step(&trial, i / STEPS_PER_TIDE % 2 == 0);
        }
        for (size_t slot = 0; slot < SLOTS; slot++) {
            cancel(&trial, slot);
            discard(&trial, slot);
        }
        matcher_destroy(&trial.matcher);
    }
}

TEST(many_entries_with_one_key_match_in_order)
{
    run_trials(1, 2, false);
}

TEST(exact_tags_and_wildcard_sources_match_in_order)
{
    run_trials(1, 64, false);
}

TEST(tag_masks_match_in_order)
{
    run_trials(4, 16, false);
}

TEST(more_shapes_than_are_indexed_match_in_order)
{
    run_trials(32, 64, false);
}

TEST(answers_stay_right_when_memory_runs_out)
{
    run_trials(2, 16, true);
    run_trials(32, 64, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_entries_with_one_key_match_in_order),
        cmocka_unit_test(exact_tags_and_wildcard_sources_match_in_order),
        cmocka_unit_test(tag_masks_match_in_order),
        cmocka_unit_test(more_shapes_than_are_indexed_match_in_order),
        cmocka_unit_test(answers_stay_right_when_memory_runs_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
