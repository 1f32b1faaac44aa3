#include "rml/layout.h"

#include "rml/frame.h"
#include "test/unit/random.h"
#include "test/unit/unit.h"

enum { SEEDS = 3000, HOSTS = 8, SLOTS = 5, RANKS = 200, DAEMONS = 3 * HOSTS };

/* A placement, with every rank's daemon spelt out. */
struct model {
    struct host_slots hosts[HOSTS];
    uint32_t count, slots, asked, size, daemons[RANKS];
    enum map_by map_by;
};

static void place_naively(struct model *model)
{
    uint32_t used[HOSTS] = {0};
    for (uint32_t rank = 0, host = 0; rank < model->size; rank++) {
        if (rank % model->slots == 0) {
            memset(used, 0, sizeof used);
            host = 0;
        }
        while (used[host] == model->hosts[host].slots)
            host = (host + 1) % model->count;
        model->daemons[rank] = model->hosts[host].daemon;
        used[host]++;
        if (model->map_by == MAP_BY_NODE)
            host = (host + 1) % model->count;
    }
}

static struct model model_of(uint64_t seed)
{
    struct random random = {seed};
    struct model model = {.count = 1 + random_below(&random, HOSTS), .map_by = seed % 2};
    uint32_t usual_slots = 1 + random_below(&random, SLOTS);
    for (uint32_t i = 0, daemon = 0; i < model.count; i++) {
        daemon += random_one_in(&random, 4);
        uint32_t slots = random_one_in(&random, 3) ? 1 + random_below(&random, SLOTS) : usual_slots;
        model.hosts[i] = (struct host_slots){daemon++, slots};
        model.slots += slots;
    }
    while (random_one_in(&random, 3)) { /* --host may name them in any order */
        struct host_slots *other = &model.hosts[random_below(&random, model.count)], host = *other;
        *other = model.hosts[0];
        model.hosts[0] = host;
    }
    model.asked = random_one_in(&random, 5) ? 0 : 1 + random_below(&random, RANKS);
    model.size = model.asked ? model.asked : model.slots;
    place_naively(&model);
    return model;
}

static struct layout layout_of(const struct model *model)
{
    struct layout layout = {0};
    assert_ok(layout_place(&layout, model->hosts, model->count, model->asked, model->map_by));
    return layout;
}

/* Returns how many ranks the daemon has. */
static uint32_t assert_ranks(const struct layout *layout, const struct model *model,
                             uint32_t daemon)
{
    uint32_t count, found = 0, *ranks = layout_ranks(layout, daemon, &count);
    for (uint32_t rank = 0; rank < model->size; rank++)
        if (model->daemons[rank] == daemon)
            assert_int_equal(index_of(ranks, count, rank), found++);
    assert_int_equal(count, found);
    free(ranks);
    return count;
}

static void assert_follows(const struct layout *layout, const struct model *model)
{
    assert_int_equal(layout->size, model->size);
    for (uint32_t rank = 0; rank < model->size; rank++)
        assert_int_equal(layout_daemon(layout, rank), model->daemons[rank]);
    assert_int_equal(layout_daemon(layout, model->size), NO_DAEMON);
    uint32_t count, found = 0, *daemons = layout_daemons(layout, &count);
    for (uint32_t daemon = 0; daemon < DAEMONS; daemon++) {
        uint32_t index = assert_ranks(layout, model, daemon) ? found++ : count;
        assert_int_equal(index_of(daemons, count, daemon), index);
    }
    assert_int_equal(count, found);
    free(daemons);
}

TEST(placement_agrees_with_a_naive_model)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct model model = model_of(seed);
        struct layout layout = layout_of(&model);
        assert_follows(&layout, &model);
        layout_clear(&layout);
    }
}

TEST(a_layout_is_read_back_whole_or_not_at_all)
{
    for (uint64_t seed = 0; seed < SEEDS / 10; seed++) {
        struct model model = model_of(seed);
        struct layout layout = layout_of(&model);
        struct writer writer = {0};
        write_layout(&writer, &layout);
        layout_clear(&layout);
        for (size_t length = 0; length <= writer.length; length++) {
            struct reader reader = reader_of(writer.bytes, length);
            read_layout(&reader, &layout);
            assert_int_equal(reader.failed, length < writer.length);
            assert_int_equal(reader.failed, !layout.blocks && !layout.size);
        }
        assert_follows(&layout, &model);
        layout_clear(&layout);
        writer_free(&writer);
    }
}

TEST(a_regular_job_takes_a_few_blocks_at_any_size)
{
    enum { MANY = 4096, EACH = 64, ALL = MANY * EACH };
    static struct host_slots hosts[MANY];
    const uint32_t sizes[][2] = {{ALL, 1}, {3 * ALL, 1}, {ALL - 1, 2}, {3 * ALL + 1000, 3}};
    for (uint32_t i = 0; i < MANY; i++)
        hosts[i] = (struct host_slots){i + 1, EACH};
    for (enum map_by map_by = MAP_BY_SLOT; map_by <= MAP_BY_NODE; map_by++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            struct layout layout = {0};
            assert_ok(layout_place(&layout, hosts, MANY, sizes[i][0], map_by));
            assert_in_range(layout.count, 1, sizes[i][1]);
            layout_clear(&layout);
        }
}

TEST(a_job_past_a_limit_is_refused_with_the_limit)
{
    const struct host_slots hosts[] = {{0, 1}, {1, 1}};
    struct layout layout = {0};
    assert_fails(layout_place(&layout, hosts, 2, MAX_JOB_RANKS + 1, MAP_BY_SLOT), BUGLE_ETOOBIG,
                 "16777216 ranks");
    assert_fails(layout_place(&layout, hosts, 2, 2 * MAX_HOST_RANKS + 1, MAP_BY_NODE),
                 BUGLE_ETOOBIG, "16384 ranks on a host");
    assert_fails(layout_place(&layout, hosts, 0, 1, MAP_BY_SLOT), BUGLE_ENOTFOUND, "slot");
    assert_ok(layout_place(&layout, hosts, 2, 2 * MAX_HOST_RANKS, MAP_BY_NODE));
    layout_clear(&layout);
}

static bool is_sound(uint32_t first_daemon, uint32_t daemons, uint32_t each, uint32_t rounds)
{
    struct layout_block block = {0, first_daemon, daemons, each, rounds};
    struct layout layout = {&block, 1, 0};
    struct writer writer = {0};
    write_layout(&writer, &layout);
    struct reader reader = reader_of(writer.bytes, writer.length);
    read_layout(&reader, &layout);
    layout_clear(&layout);
    writer_free(&writer);
    return !reader.failed;
}

TEST(an_empty_or_overflowing_block_is_refused)
{
    assert_true(is_sound(MAX_DAEMONS - 1, 1, MAX_HOST_RANKS, 1));
    assert_false(is_sound(0, 0, 1, 1));
    assert_false(is_sound(0, 1, 0, 1));
    assert_false(is_sound(0, 1, 1, 0));
    assert_false(is_sound(MAX_DAEMONS - 1, 2, 1, 1));
    assert_false(is_sound(UINT32_MAX, 2, 1, 1));
    assert_false(is_sound(0, 1, MAX_HOST_RANKS + 1, 1));
    assert_false(is_sound(0, 1, 1 << 16, (1 << 16) + 1));
    assert_false(is_sound(0, MAX_JOB_RANKS / MAX_HOST_RANKS + 1, MAX_HOST_RANKS, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(placement_agrees_with_a_naive_model),
        cmocka_unit_test(a_layout_is_read_back_whole_or_not_at_all),
        cmocka_unit_test(a_regular_job_takes_a_few_blocks_at_any_size),
        cmocka_unit_test(a_job_past_a_limit_is_refused_with_the_limit),
        cmocka_unit_test(an_empty_or_overflowing_block_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
