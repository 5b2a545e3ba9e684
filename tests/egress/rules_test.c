/* Pure decisions: no connection is tried and no name is resolved. */
#include "egress/egress.h"
#include "support/shell.h"

static const char *kind(const char *text)
{
    mf_address address;
    cr_assert(mf_address_parse(&address, text), "%s", text);
    const char *restricted = mf_address_restricted(&address);
    return restricted ? restricted : "public";
}

Test(rules, addresses_in_every_spelling)
{
    static const char *const cases[][2] = {
        {"loopback",
         "127.0.0.1 127.255.255.254 127.1 2130706433 0x7f000001 0177.0.0.1 0x7f.1 ::1 "
         "0:0:0:0:0:0:0:1 ::ffff:127.0.0.1 ::FFFF:7f00:1 64:ff9b::7f00:1 2002:7f00:1::"},
        {"private", "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.0 "
                    "100.100.100.200 100.127.255.255 fc00:: fd00:ec2::254 fec0::1 ::ffff:10.0.0.1 "
                    "64:ff9b::192.168.0.1 2002:a00:1::1"},
        {"metadata", "169.254.169.254 2852039166 0xa9fea9fe 0251.0376.0251.0376 169.254.43518 "
                     "::ffff:a9fe:a9fe 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe:: 168.63.129.16"},
        {"link-local", "169.254.0.0 169.254.170.2 fe80::1 febf::1"},
        {"multicast", "224.0.0.1 239.255.255.255 ff02::1"},
        {"reserved", "0 0.0.0.0 0.1.2.3 192.0.0.192 192.0.2.1 198.18.0.0 198.19.255.255 "
                     "198.51.100.1 203.0.113.1 240.0.0.0 255.255.255.255 :: ::127.0.0.1 ::8.8.8.8 "
                     "::ffff:0:7f00:1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 3fff::1 5f00::1"},
        {"public", "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 "
                   "172.15.255.255 172.32.0.0 192.169.0.0 198.20.0.0 223.255.255.255 2600::1 "
                   "2001:200::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1::"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        mf_auto_free char *list = strdup(cases[i][1]);
        for (char *rest = list, *text; (text = strsep(&rest, " "));)
            cr_assert_str_eq(kind(text), cases[i][0], "%s is %s", text, kind(text));
    }
}

Test(rules, entries)
{
    static const char *const good[] = {"a.test",  "A.Test.:8443",        "*.a.test:1",
                                       "my_host", "10.0.0.1:65535",      "::1",
                                       "[::1]",   "[::ffff:10.0.0.1]:80"};
    static const char *const bad[] = {"",
                                      "*",
                                      "*.",
                                      "*a.test",
                                      "a.*.test",
                                      "*.10.0.0.1",
                                      ".a.test",
                                      "a..test",
                                      "a.test:",
                                      "a.test:0",
                                      "a.test:65536",
                                      "a.test:-1",
                                      "a.test:8o",
                                      "a.test/x",
                                      "https://a.test",
                                      "me@a.test",
                                      "a.test,b.test",
                                      "a b",
                                      "010.0.0.1",
                                      "127.1",
                                      "1.2.3.999",
                                      "10.0.0.0/8",
                                      "[::1",
                                      "[::1]x",
                                      "[a.test]",
                                      "[10.0.0.1]",
                                      "fe80::1%eth0",
                                      "1.2.3.4 x",
                                      "b\xC3\xBC.test"};
    for (size_t i = 0; i < MF_COUNT(good); i++)
        cr_assert_eq(mf_egress_check_entry(good[i], NULL), 0, "%s", good[i]);
    for (size_t i = 0; i < MF_COUNT(bad); i++) {
        mf_error err;
        cr_assert_eq(mf_egress_check_entry(bad[i], &err), -1, "%s", bad[i]);
        assert_has(err.message, bad[i]);
    }
}

Test(rules, only_a_loopback_entry_stands_for_the_hosts_loopback)
{
    static const char *const yes[] = {"127.0.0.1", "127.8.0.1:81", "::1", "[0:0::0001]:81",
                                      "LocalHost.:81"};
    static const char *const no[] = {"[fd00::1]:81", "2600::1111", "127.a.test",
                                     "localhost.a.test"};
    for (size_t i = 0; i < MF_COUNT(yes); i++)
        cr_assert(mf_egress_is_loopback(yes[i]), "%s", yes[i]);
    for (size_t i = 0; i < MF_COUNT(no); i++)
        cr_assert_not(mf_egress_is_loopback(no[i]), "%s", no[i]);
}

static bool grants(const char *entry, const char *wanted)
{
    return mf_egress_grants(&(mf_strv){(char **)&entry, 1}, wanted);
}

Test(rules, what_an_entry_covers)
{
    static const char *const yes[][2] = {
        {"a.test", "A.TEST.:443"},  {"a.test", "a.test:80"},  {"*.a.test", "x.y.a.test"},
        {"*.a.test", "*.x.a.test"}, {"*.a.test", "*.a.test"}, {"10.0.0.1", "[::ffff:a00:1]:80"}};
    static const char *const no[][2] = {
        {"a.test", "a.test:81"},  {"a.test:443", "a.test"},    {"a.test", "x.a.test"},
        {"a.test", "*.a.test"},   {"*.a.test", "a.test"},      {"*.a.test", "xa.test"},
        {"a.test", "a.test.bad"}, {"10.0.0.1", "10.0.0.2"},    {"127.0.0.1", "localhost"},
        {"127.0.0.1", "::1"},     {"10.0.0.1", "2002:a00:1::"}};
    for (size_t i = 0; i < MF_COUNT(yes); i++)
        cr_assert(grants(yes[i][0], yes[i][1]), "%s %s", yes[i][0], yes[i][1]);
    for (size_t i = 0; i < MF_COUNT(no); i++)
        cr_assert_not(grants(no[i][0], no[i][1]), "%s %s", no[i][0], no[i][1]);
}

/* How many of the two addresses of a name on port 443 are kept, or -1. */
static int vetted(const char *entry, const char *first, const char *second)
{
    MF_CLEANUP(mf_rules_free) mf_rules rules = {0};
    cr_assert_eq(mf_rules_parse(&rules, &(mf_strv){(char **)&entry, 1}, NULL), 0);
    mf_addresses addresses = {.count = 2};
    cr_assert(mf_address_parse(&addresses.items[0], first));
    cr_assert(mf_address_parse(&addresses.items[1], second));
    mf_target name = {.host = "a.test", .port = 443};
    return mf_rules_vet(&rules, &name, &addresses, NULL) < 0 ? -1 : (int)addresses.count;
}

Test(rules, every_address_of_a_name_is_checked)
{
    cr_assert_eq(vetted("a.test", "11.0.0.1", "2600::1"), 2);
    cr_assert_eq(vetted("a.test", "11.0.0.1", "169.254.169.254"), -1);
    cr_assert_eq(vetted("a.test", "::ffff:10.0.0.1", "11.0.0.1"), -1);
    cr_assert_eq(vetted("10.0.0.1", "10.0.0.2", "10.0.0.1"), 1);
    cr_assert_eq(vetted("10.0.0.1:8443", "10.0.0.1", "10.0.0.1"), -1);
}
