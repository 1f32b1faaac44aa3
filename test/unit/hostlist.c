#include "util/hostlist.h"

#include <stdio.h>
#include <unistd.h>

#include "test/unit/memory.h"
#include "test/unit/unit.h"

enum { SUMMARY_BYTES = 1024 };

static int read_bytes(struct hostlist *list, const char *bytes, size_t length)
{
    char path[] = P_tmpdir "/bugle-XXXXXX.hosts";
    int file = mkstemps(path, (int)strlen(".hosts"));
    assert_int_equal(write(file, bytes, length), length);
    close(file);
    int error = hostlist_read(list, path);
    unlink(path);
    return error;
}

static int read_text(struct hostlist *list, const char *text)
{
    return read_bytes(list, text, strlen(text));
}

/* Each host as "USER@NAME SLOTS", joined by commas, or else the error. Clears the list. */
static const char *summarize(struct hostlist *list, int error)
{
    static char summary[SUMMARY_BYTES];
    if (error)
        return bugle_last_error();
    FILE *stream = fmemopen(summary, sizeof summary, "w");
    for (size_t i = 0; i < list->count; i++) {
        const struct host *host = &list->hosts[i];
        fprintf(stream, "%s%s%s%s ", i ? "," : "", host->user ? host->user : "",
                host->user ? "@" : "", host->name);
        if (host->slots == HOST_SLOTS_AUTO)
            fputs("auto", stream);
        else
            fprintf(stream, "%u", host->slots);
    }
    fclose(stream);
    hostlist_clear(list);
    return summary;
}

/* One grammar serves files and --host, so every case goes through both. */
static void assert_reads(const char *text, const char *expected)
{
    struct hostlist list = {0};
    assert_string_equal(summarize(&list, read_text(&list, text)), expected);
    assert_string_equal(summarize(&list, hostlist_parse(&list, text)), expected);
}

static void assert_refused(const char *text, int code, const char *words)
{
    struct hostlist list = {0};
    assert_fails(read_text(&list, text), code, words);
    assert_int_equal(list.count, 0);
    assert_fails(hostlist_parse(&list, text), code, words);
    assert_int_equal(list.count, 0);
}

TEST(reads_open_mpi_files)
{
    assert_reads("# rack one\nash slots=8\nelm slots=1 max_slots=3 # old\noak max-slots=5\n",
                 "ash 8,elm 1,oak 5");
    assert_reads("ash cpu=2 username=kim\nelm count=3", "kim@ash 2,elm 3");
}

TEST(reads_hydra_files)
{
    assert_reads("ash:8\nelm:1 user=kim\n", "ash 8,kim@elm 1");
}

TEST(reads_lsf_and_grid_engine_files)
{
    assert_reads("ash 8\nelm 1\n", "ash 8,elm 1");
    assert_reads("ash 8 long.q@ash UNDEFINED\nelm 2 long.q@elm 0,0:0,1\n", "ash 8,elm 2");
}

TEST(repeats_add_up_in_the_order_first_listed)
{
    assert_reads("elm\nash\nelm\noak\nELM\noak\n", "elm 3,ash auto,oak 2");
    assert_reads("ash:2,elm,ash:3,elm:4", "ash 5,elm 5");
}

TEST(names_that_share_a_first_label_are_different_hosts)
{
    assert_reads("db.east,db.west,db", "db.east auto,db.west auto,db auto");
}

TEST(case_and_spacing_do_not_matter)
{
    assert_reads("\n\t Ash \tSLOTS = 8 \n\n Kim@ELM: 2\n", "ash 8,Kim@elm 2");
    assert_reads("ash , elm:2, oak,", "ash auto,elm 2,oak auto");
}

TEST(settings_apply_to_each_host_of_their_line)
{
    assert_reads("ash,elm slots=2 user=kim@corp.test", "kim@corp.test@ash 2,kim@corp.test@elm 2");
}

TEST(reads_files_from_other_systems)
{
    struct hostlist list = {0};
    int error = read_text(&list, "\xef\xbb\xbfoak:2\r\n\r\nelm # caf\xc3\xa9\rash");
    assert_string_equal(summarize(&list, error), "oak 2,elm auto,ash auto");
    assert_fails(read_bytes(&list, "\xff\xfeo\0a\0k\0", 8), BUGLE_EINVAL, "UTF-8");
}

TEST(ranges_expand_and_keep_their_width)
{
    assert_reads("n[09-11,07]:2,x", "n09 2,n10 2,n11 2,n07 2,x auto");
    assert_reads("n[9-10]-ib", "n9-ib auto,n10-ib auto");
    assert_reads("kim@r[1-2]s[3,5] 1", "kim@r1s3 1,kim@r1s5 1,kim@r2s3 1,kim@r2s5 1");
    assert_reads("10.1.0.[1-2]", "10.1.0.1 auto,10.1.0.2 auto");
}

TEST(reads_numeric_addresses)
{
    assert_reads("192.0.2.1:3,[FD00::1]:2,[::1],fd00::2",
                 "192.0.2.1 3,fd00::1 2,::1 auto,fd00::2 auto");
    assert_reads("kim@fe80::1%enP1s0 slots=4", "kim@fe80::1%enP1s0 4");
}

TEST(an_error_gives_the_file_line_and_value)
{
    struct hostlist list = {0};
    assert_fails(read_text(&list, "ash\r\n\r\n# elm\r\noak slots=many\r\n"), BUGLE_EINVAL,
                 ".hosts:4: the slot count \"many\"");
    assert_fails(read_text(&list, "\n# none\n"), BUGLE_EINVAL, ".hosts: the host file lists no");
    assert_fails(hostlist_read(&list, "/no/such"), BUGLE_ESYSTEM, "/no/such: cannot open");
    assert_fails(hostlist_read(&list, "/"), BUGLE_ESYSTEM, "cannot read");
    assert_fails(hostlist_parse(&list, " , "), BUGLE_EINVAL, "empty");
}

TEST(refuses_what_ssh_or_a_shell_would_act_on)
{
    static const char *const names[] = {"-v", "a;b", "$(id)", "`id`", "a|b", "a'b", "a*", "a/b"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char text[SUMMARY_BYTES];
        assert_refused(names[i], BUGLE_EINVAL, names[i]);
        snprintf(text, sizeof text, "%s@ash", names[i]);
        assert_refused(text, BUGLE_EINVAL, "is not a user name");
        snprintf(text, sizeof text, "ash user=%s", names[i]);
        assert_refused(text, BUGLE_EINVAL, "is not a user name");
    }
    assert_refused("kim@-v", BUGLE_EINVAL, "\"-v\" is not a host name");
    assert_refused("[fe80::1%a;b]", BUGLE_EINVAL, "bad IPv6 address");
    assert_refused("ash\033[2J", BUGLE_EINVAL, "byte 0x1b in column 4");
}

TEST(refuses_bad_slot_counts)
{
    static const char *const texts[] = {"ash:0",   "ash:",           "ash:-1",    "ash 2x",
                                        "ash:1.5", "ash:4294967297", "ash slots="};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_refused(texts[i], BUGLE_EINVAL, "is not a number from 1 to 1048576");
    assert_refused("ash:3 max_slots=2", BUGLE_EINVAL, "3 slots, more than its max_slots=2");
    assert_refused("ash:1048576,ash", BUGLE_ETOOBIG, "1048577 slots");
}

TEST(refuses_to_guess)
{
    assert_refused("ash:2 slots=3", BUGLE_EINVAL, "both 3 and 2");
    assert_refused("kim@ash,lee@ash", BUGLE_EINVAL, "kim and lee");
    assert_refused("kim@ash user=lee", BUGLE_EINVAL, "lee and kim");
    assert_refused("ash elm", BUGLE_EINVAL, "commas between hosts");
    assert_refused("ash,4", BUGLE_EINVAL, "HOST:SLOTS");
    assert_refused("ash:2:3", BUGLE_EINVAL, "\"ash:2:3\"");
    assert_refused("ash slot=2", BUGLE_EINVAL, "unknown setting \"slot\"");
}

TEST(refuses_bad_ranges)
{
    static const char *const texts[] = {"n[3-1]", "n[1-",  "n[]",    "n[a-c]",  "n[1,]",
                                        "n1]",    "n[1]]", "n[[1]]", "n[1-2-3]"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_refused(texts[i], BUGLE_EINVAL, "bad range");
}

TEST(refuses_too_many_hosts_before_making_them)
{
    allocations = 0;
    assert_refused("n[0-1048576]", BUGLE_ETOOBIG, "limit of 1048576 hosts");
    assert_refused("x,n[1-1048576]", BUGLE_ETOOBIG, "n[1-1048576]");
    assert_refused("a[1-4294967296]b[1-4294967296]", BUGLE_ETOOBIG, "limit");
    assert_in_range(allocations, 1, 100);
}

TEST(a_name_has_at_most_255_bytes)
{
    char name[300];
    struct hostlist list = {0};
    snprintf(name, sizeof name, "n%0253d[9]", 0);
    assert_ok(hostlist_parse(&list, name));
    assert_int_equal(strlen(list.hosts[0].name), 255);
    hostlist_clear(&list);
    snprintf(name, sizeof name, "n%0253d[9-10]", 0);
    assert_refused(name, BUGLE_EINVAL, "longer than 255 bytes");
}

TEST(a_line_may_be_long_but_not_endless)
{
    size_t length = (size_t)17 * MIB;
    char *text = memset(malloc(length), ' ', length);
    text[MIB - 1] = 'x';
    struct hostlist list = {0};
    assert_string_equal(summarize(&list, read_bytes(&list, text, MIB)), "x auto");
    assert_fails(read_bytes(&list, text, length), BUGLE_ETOOBIG, ":1: the line passes the limit");
    free(text);
}

TEST(a_long_list_keeps_its_order)
{
    struct hostlist list = {0};
    assert_ok(hostlist_parse(&list, "n[1-100000],n[1-100000]"));
    assert_int_equal(list.count, 100000);
    for (size_t i = 0; i < list.count; i++) {
        assert_int_equal(strtoul(list.hosts[i].name + 1, NULL, 10), i + 1);
        assert_int_equal(list.hosts[i].slots, 2);
    }
    hostlist_clear(&list);
}

TEST(running_out_of_memory_leaves_the_list_empty)
{
    struct hostlist list = {0};
    int error = BUGLE_ENOMEM;
    for (size_t allowed = 0; error; allowed++) {
        assert_int_equal(error, BUGLE_ENOMEM);
        assert_int_equal(list.count, 0);
        allocations_left = allowed;
        error = hostlist_parse(&list, "kim@n[1-2],n1");
    }
    allocations_left = SIZE_MAX;
    assert_string_equal(summarize(&list, 0), "kim@n1 2,kim@n2 auto");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_open_mpi_files),
        cmocka_unit_test(reads_hydra_files),
        cmocka_unit_test(reads_lsf_and_grid_engine_files),
        cmocka_unit_test(repeats_add_up_in_the_order_first_listed),
        cmocka_unit_test(names_that_share_a_first_label_are_different_hosts),
        cmocka_unit_test(case_and_spacing_do_not_matter),
        cmocka_unit_test(settings_apply_to_each_host_of_their_line),
        cmocka_unit_test(reads_files_from_other_systems),
        cmocka_unit_test(ranges_expand_and_keep_their_width),
        cmocka_unit_test(reads_numeric_addresses),
        cmocka_unit_test(an_error_gives_the_file_line_and_value),
        cmocka_unit_test(refuses_what_ssh_or_a_shell_would_act_on),
        cmocka_unit_test(refuses_bad_slot_counts),
        cmocka_unit_test(refuses_to_guess),
        cmocka_unit_test(refuses_bad_ranges),
        cmocka_unit_test(refuses_too_many_hosts_before_making_them),
        cmocka_unit_test(a_name_has_at_most_255_bytes),
        cmocka_unit_test(a_line_may_be_long_but_not_endless),
        cmocka_unit_test(a_long_list_keeps_its_order),
        cmocka_unit_test(running_out_of_memory_leaves_the_list_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
