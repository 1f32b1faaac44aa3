/* The hash table against an array that says which keys are in it. */
#include "util/table.h"

#include "test/unit/memory.h"
#include "test/unit/random.h"
#include "test/unit/unit.h"

enum { ITEMS = 1024, STEPS = 20000 };

struct item {
    bool is_in, was_visited;
    struct table_entry entry;
};

struct trial {
    struct table table;
    struct item items[ITEMS];
    size_t count;
};

/* Many keys share each half. */
static struct table_key key_of(size_t number)
{
    return (struct table_key){number % 32, (uint64_t)(number / 32) << 48};
}

static void toggle(struct trial *trial, size_t number)
{
    struct item *item = &trial->items[number];
    assert_ptr_equal(TABLE_FIND(&trial->table, key_of(number), struct item),
                     item->is_in ? item : NULL);
    if (item->is_in)
        table_remove(&trial->table, &item->entry);
    else
        table_insert(&trial->table, &item->entry, key_of(number));
    trial->count = item->is_in ? trial->count - 1 : trial->count + 1;
    item->is_in = !item->is_in;
    assert_int_equal(trial->table.count, trial->count);
}

static void run_trial(size_t items)
{
    struct random random = {items};
    struct trial trial = {0};
    for (size_t i = 0; i < STEPS; i++)
        toggle(&trial, random_below(&random, items));
    TABLE_EACH (item, &trial.table, struct item) {
        assert_true(item->is_in && !item->was_visited);
        item->was_visited = true;
        toggle(&trial, (size_t)(item - trial.items));
    }
    assert_int_equal(trial.count, 0);
    table_clear(&trial.table);
}

TEST(finds_and_visits_just_what_was_inserted)
{
    for (size_t items = 1; items <= ITEMS; items *= 2)
        run_trial(items);
}

TEST(keeps_working_when_it_cannot_grow)
{
    for (size_t allowed = 0; allowed < 3; allowed++) {
        allocations_left = allowed;
        run_trial(ITEMS);
    }
    allocations_left = SIZE_MAX;
}

TEST(a_cleared_table_is_empty_and_usable)
{
    struct trial trial = {0};
    for (size_t i = 0; i < ITEMS; i++)
        toggle(&trial, i);
    table_clear(&trial.table);
    assert_null(table_next(&trial.table, NULL));
    assert_null(table_find(&trial.table, key_of(0)));
    table_insert(&trial.table, &trial.items[0].entry, key_of(0));
    assert_ptr_equal(table_find(&trial.table, key_of(0)), &trial.items[0].entry);
    table_clear(&trial.table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_and_visits_just_what_was_inserted),
        cmocka_unit_test(keeps_working_when_it_cannot_grow),
        cmocka_unit_test(a_cleared_table_is_empty_and_usable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
