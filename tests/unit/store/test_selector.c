#include <criterion/criterion.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "store/selector.h"
#include "store/time_spec.h"

static struct error error;

static bool holds(const char *text, const char *value)
{
    struct selector selector = {0};
    cr_assert_eq(selector_parse(&selector, text, &error), 0, "%s", error.message);
    cr_assert_eq(selector.conditions.count, 1);
    bool result = condition_holds(selector.conditions.items, value);
    selector_free(&selector);
    return result;
}

static void expect_spelling(const char *text, const char *expected)
{
    struct selector selector = {0};
    struct text written = {0};
    cr_assert_eq(selector_parse(&selector, text, &error), 0, "%s", error.message);
    selector_write(&selector, &written);
    cr_expect_str_eq(written.bytes, expected);
    selector_free(&selector);
    text_free(&written);
}

Test(selector, both_forms_read_alike_and_survive_writing)
{
    static const char *const cases[][2] = {
        {"", "{}"},
        {" cpu ", "cpu{}"},
        {"a=B, latency_ms > 100 ,", "{a=\"B\",latency_ms>100}"},
        {"cpu_nanoseconds { s = \"edge\" , r=~'eu.*' }", "cpu_nanoseconds{s=\"edge\",r=~\"eu.*\"}"},
        {"\"a b\"!=\"x,\\\"y\\\\\",c==", "{\"a b\"!=\"x,\\\"y\\\\\",c=\"\"}"},
        {"route=/users/{id},city=New York", "{route=\"/users/{id}\",city=\"New York\"}"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        expect_spelling(cases[i][0], cases[i][1]);
        expect_spelling(cases[i][1], cases[i][1]);
    }
}

Test(selector, conditions)
{
    cr_expect(holds("k=v", "v") && !holds("k=v", "vv") && holds("k!=v", NULL) && holds("k=", NULL));
    cr_expect(holds("k=~eu.*|us", "eu-1") && !holds("k=~eu.*|us", "bus") && holds("k!~e", "eu"));
    cr_expect(holds("k=~'v\\d{1,2}\\.[]a]'", "v12.]") && !holds("k=~'v\\d{1,2}'", "v123"));
    cr_expect(holds("k>100", "100.5") && !holds("k>100", "100") && holds("k>=100", "1e2"));
    cr_expect(holds("k<100", "99") && holds("k<=-1", "-1") && !holds("k<100", "101"));
    cr_expect(!holds("k<100", "") && !holds("k>1", "inf") && !holds("k>1", "0x10"));
}

Test(selector, a_mistake_is_named)
{
    static const char *const cases[][2] = {
        {"a=1,b", "is missing"},        {"=1", "name is missing"},
        {"m{a=1", "} is missing"},      {"a='x", "not closed"},
        {"a>fast", "no number"},        {"a=~(", "pattern"},
        {"a=~'(a)\\1'", "back-ref"},    {"a=~'((a{99}){99}){99}'", "too large"},
        {"{a=1} b", "end is expected"}, {"a=~'a)|(b'", "stray"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct selector selector = {0};
        cr_expect_eq(selector_parse(&selector, cases[i][0], &error), -1, "%s", cases[i][0]);
        cr_expect(strstr(error.message, cases[i][1]), "%s", error.message);
        selector_free(&selector);
    }
}

#define NOON_S UINT64_C(1772366400) /* 2026-03-01T12:00:00Z */

Test(moment, every_spelling)
{
    static const struct {
        const char *text;
        int64_t from_noon_ms;
    } cases[] = {
        {"now", 0},
        {"now-15m", -900000},
        {"@1772366400.25", 250},
        {"2026-03-01T12:00:01.5Z", 1500},
        {"2026-03-01T14:00+02:00", 0},
        {"2026-03-01 13:00", 0},
        {"2026-03-01", -13 * 3600000L},
        {"12:59", -60000},
        {"13:01", 60000 - 86400000},
        {"11:59:00Z", -60000},
        {"1.5s", 1500},
        {"0", 0},
    };
    setenv("TZ", "CET-1", 1);
    tzset();
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct time_spec moment;
        cr_assert_eq(time_spec_parse(cases[i].text, NOON_S * NS_PER_S, &moment, &error), 0, "%s",
                     error.message);
        cr_expect_eq(time_spec_wall_ns(moment, NOON_S * NS_PER_S, 0),
                     NOON_S * NS_PER_S + (uint64_t)(cases[i].from_noon_ms * 1000000), "%s",
                     cases[i].text);
    }
}

Test(moment, nonsense_is_refused)
{
    static const char *const cases[] = {"",      "-5s",  "nowish",         "@",      "2026-02-30",
                                        "25:00", "@1e9", "@1772366400000", "12:00x", "01/02/2026"};
    struct time_spec moment;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        cr_expect_eq(time_spec_parse(cases[i], NOON_S * NS_PER_S, &moment, &error), -1, "%s",
                     cases[i]);
}
