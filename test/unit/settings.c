#include "util/settings.h"

#include <stdio.h>

#include "test/unit/unit.h"

static uint32_t value_of(enum setting setting, const char *flag_text)
{
    uint32_t value;
    assert_ok(setting_read(setting, flag_text, &value));
    return value;
}

TEST(a_flag_beats_a_variable_which_beats_the_default)
{
    unsetenv("BUGLE_RADIX");
    assert_int_equal(value_of(SETTING_RADIX, NULL), 32);
    setenv("BUGLE_RADIX", "5", 1);
    assert_int_equal(value_of(SETTING_RADIX, NULL), 5);
    setenv("BUGLE_RADIX", "junk", 1);
    assert_int_equal(value_of(SETTING_RADIX, "7"), 7);
}

TEST(an_empty_variable_is_unset_but_an_empty_flag_is_wrong)
{
    uint32_t value;
    setenv("BUGLE_RADIX", "", 1);
    assert_int_equal(value_of(SETTING_RADIX, NULL), 32);
    assert_fails(setting_read(SETTING_RADIX, "", &value), BUGLE_EINVAL, "--radix must be");
}

static int read_from_variable(enum setting setting, long long number, uint32_t *value)
{
    char text[32];
    snprintf(text, sizeof text, "%lld", number);
    setenv(setting_infos[setting].variable, text, 1);
    return setting_read(setting, NULL, value);
}

TEST(each_setting_takes_its_range_and_names_its_variable_outside_it)
{
    for (enum setting setting = 0; setting < SETTINGS; setting++) {
        const struct setting_info *info = &setting_infos[setting];
        uint32_t value;
        assert_int_equal(info->flag != NULL, setting < INSTANCE_SETTINGS);
        assert_in_range(info->standard, info->least, info->most);
        assert_ok(read_from_variable(setting, info->least, &value));
        assert_int_equal(value, info->least);
        assert_ok(read_from_variable(setting, info->most, &value));
        assert_int_equal(value, info->most);
        assert_fails(read_from_variable(setting, info->least - 1LL, &value), BUGLE_EINVAL,
                     info->variable);
        assert_fails(read_from_variable(setting, info->most + 1LL, &value), BUGLE_EINVAL,
                     info->variable);
    }
}

TEST(only_plain_decimal_digits_make_a_number)
{
    const char *const wrong[] = {"",    " 1",  "1 ",   "+1",         "-1",
                                 "1.0", "1e3", "0x10", "4294967296", "18446744073709551617"};
    uint32_t value = 3;
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_fails(number_parse(wrong[i], "-n", 0, UINT32_MAX, &value), BUGLE_EINVAL,
                     "-n must be a whole number from 0 to 4294967295");
    assert_int_equal(value, 3);
    assert_ok(number_parse("010", "-n", 0, UINT32_MAX, &value));
    assert_int_equal(value, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flag_beats_a_variable_which_beats_the_default),
        cmocka_unit_test(an_empty_variable_is_unset_but_an_empty_flag_is_wrong),
        cmocka_unit_test(each_setting_takes_its_range_and_names_its_variable_outside_it),
        cmocka_unit_test(only_plain_decimal_digits_make_a_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
