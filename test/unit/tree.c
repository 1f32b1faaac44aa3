#include "rml/tree.h"

#include "rml/frame.h"
#include "test/unit/random.h"
#include "test/unit/unit.h"

enum { SEEDS = 200, DAEMONS = 100, EPOCH = 7 };

/* A tree, with every daemon's parent spelt out. */
struct model {
    struct tree tree;
    uint32_t moved[DAEMONS], moved_to[DAEMONS], parents[DAEMONS];
    bool lost[DAEMONS];
};

static void make_model(struct model *model, uint64_t seed)
{
    struct random random = {seed};
    struct tree *tree = &model->tree;
    *tree = (struct tree){
        1 + random_below(&random, 5), EPOCH, DAEMONS, 0, model->moved, model->moved_to};
    for (uint32_t daemon = 1; daemon < DAEMONS; daemon++) {
        uint32_t *parent = &model->parents[daemon];
        *parent = (daemon - 1) / tree->radix;
        model->lost[daemon] = random_one_in(&random, 10);
        if (!model->lost[daemon]) {
            if (*parent == ROOT_DAEMON || !random_one_in(&random, 5))
                continue;
            *parent = (*parent - 1) / tree->radix;
        }
        tree->daemons[tree->exceptions] = daemon;
        tree->parents[tree->exceptions++] = model->lost[daemon] ? NO_DAEMON : *parent;
    }
}

static void assert_follows(const struct tree *tree, const struct model *model)
{
    assert_int_equal(tree->epoch, EPOCH);
    assert_int_equal(tree->size, DAEMONS);
    for (uint32_t daemon = 1; daemon < DAEMONS; daemon++) {
        assert_int_equal(tree_parent(tree, daemon), model->parents[daemon]);
        assert_int_equal(tree_is_lost(tree, daemon), model->lost[daemon]);
    }
}

/* Offers `tree` all but the last `missing` bytes of `sent`. */
static bool takes(struct tree *tree, const struct tree *sent, size_t missing)
{
    struct writer writer = {0};
    write_tree(&writer, sent);
    struct reader reader = reader_of(writer.bytes, writer.length - MIN(missing, writer.length));
    bool taken = read_later_tree(&reader, tree);
    writer_free(&writer);
    return taken;
}

TEST(preferred_ancestors_are_those_on_the_way_to_the_root)
{
    for (uint32_t radix = 1; radix <= 5; radix++) {
        bool above[DAEMONS][DAEMONS] = {0};
        for (uint32_t parent = 0, child = 1; child < DAEMONS; parent++)
            for (uint32_t i = 0; i < radix && child < DAEMONS; i++, child++) {
                assert_int_equal(preferred_parent(child, radix), parent);
                memcpy(above[child], above[parent], sizeof *above);
                above[child][parent] = true;
            }
        for (uint32_t daemon = 0; daemon < DAEMONS; daemon++)
            for (uint32_t other = 0; other < DAEMONS; other++)
                assert_int_equal(is_preferred_ancestor(other, daemon, radix), above[daemon][other]);
    }
}

TEST(a_tree_gives_the_same_parents_after_a_round_trip)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct model model;
        make_model(&model, seed);
        struct tree tree = {.radix = model.tree.radix};
        assert_true(takes(&tree, &model.tree, 0));
        assert_follows(&tree, &model);
        tree_clear(&tree);
    }
}

TEST(a_tree_stays_unless_a_whole_later_one_comes)
{
    struct model model, other;
    make_model(&model, 1);
    make_model(&other, 2);
    struct tree tree = {.radix = model.tree.radix};
    assert_true(takes(&tree, &model.tree, 0));
    for (other.tree.epoch = 0; other.tree.epoch <= EPOCH; other.tree.epoch++)
        assert_false(takes(&tree, &other.tree, 0));
    for (size_t missing = 1; missing < (size_t)10 * DAEMONS; missing++)
        assert_false(takes(&tree, &other.tree, missing));
    assert_follows(&tree, &model);
    assert_true(takes(&tree, &other.tree, 0));
    assert_int_equal(tree.epoch, EPOCH + 1);
    tree_clear(&tree);
}

static bool is_sound(uint32_t size, uint32_t first, uint32_t second, uint32_t second_parent)
{
    struct tree tree = {.radix = 2};
    uint32_t daemons[] = {first, second}, parents[] = {NO_DAEMON, second_parent};
    bool taken = takes(&tree, &(struct tree){2, EPOCH, size, 2, daemons, parents}, 0);
    tree_clear(&tree);
    return taken;
}

TEST(a_tree_that_could_loop_or_is_out_of_order_is_refused)
{
    assert_true(is_sound(MAX_DAEMONS, 1, 3, 0));
    assert_false(is_sound(MAX_DAEMONS + 1, 1, 3, 0));
    assert_false(is_sound(8, ROOT_DAEMON, 3, 0));
    assert_false(is_sound(8, 3, 3, 0));
    assert_false(is_sound(8, 4, 3, 0));
    assert_false(is_sound(8, 1, 3, 3));
    assert_false(is_sound(8, 1, 3, 7));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(preferred_ancestors_are_those_on_the_way_to_the_root),
        cmocka_unit_test(a_tree_gives_the_same_parents_after_a_round_trip),
        cmocka_unit_test(a_tree_stays_unless_a_whole_later_one_comes),
        cmocka_unit_test(a_tree_that_could_loop_or_is_out_of_order_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
