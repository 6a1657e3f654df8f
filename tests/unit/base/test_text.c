/* Untrusted bytes stay text. Jansson is the judge of what valid JSON and valid UTF-8 are. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

static bool is_utf8(const char *bytes, size_t length)
{
    json_t *string = json_stringn(bytes, length);
    bool valid = string != NULL;
    json_decref(string);
    return valid;
}

/* Whole characters, with a stray byte or a cut one now and then. */
static void add_random_bytes(struct text *text, unsigned *seed)
{
    static const char *const pieces[] = {"a", "\"", "\\", "\n", "\x1b", "\x7f", "é", "€", "😀"};
    for (int left = rand_r(seed) % 10; left > 0; left--) {
        const char *piece = pieces[rand_r(seed) % ARRAY_LENGTH(pieces)];
        if (rand_r(seed) % 6 == 0)
            text_add_char(text, (char)rand_r(seed));
        else
            text_add_bytes(text, piece, strlen(piece) - (rand_r(seed) % 10 == 0));
    }
}

Test(utf8, agrees_with_jansson_on_every_first_two_bytes)
{
    static const char *const tails[] = {"\x80\x80", "\xbf\xbf", "\x80\xc0", "\x7f\x80"};
    size_t wrong = 0;
    for (unsigned start = 0; start <= 0xffff; start++) {
        for (size_t i = 0; i < ARRAY_LENGTH(tails); i++) {
            char bytes[] = {(char)(start >> 8), (char)start, tails[i][0], tails[i][1]};
            size_t expected = 1;
            while (expected <= 4 && !is_utf8(bytes, expected))
                expected++;
            wrong += utf8_length(bytes, 4) != expected % 5;
            wrong += expected > 1 && utf8_length(bytes, expected - 1) != 0;
        }
    }
    cr_expect_eq(wrong, 0);
}

Test(text, json_always_parses_and_valid_input_comes_back_unchanged)
{
    for (unsigned trial = 0; trial < 20000; trial++) {
        unsigned seed = trial;
        struct text raw = {0}, quoted = {0};
        add_random_bytes(&raw, &seed);
        text_add_json(&quoted, text_string(&raw), raw.length);
        json_t *parsed = json_loads(quoted.bytes, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        json_t *expected = json_stringn(text_string(&raw), raw.length);
        if (!parsed || (expected ? !json_equal(parsed, expected) : !strstr(quoted.bytes, "ufffd")))
            cr_assert_fail("seed %u", trial);
        json_decref(parsed);
        json_decref(expected);
        text_free(&raw);
        text_free(&quoted);
    }
}

Test(text, printable_is_always_one_line_of_utf8)
{
    for (unsigned trial = 0; trial < 20000; trial++) {
        unsigned seed = trial;
        struct text raw = {0}, shown = {0};
        add_random_bytes(&raw, &seed);
        text_add_printable(&shown, text_string(&raw), raw.length);
        bool safe = is_utf8(shown.bytes, shown.length) && shown.length >= raw.length;
        for (size_t i = 0; i < shown.length; i++)
            safe &= (unsigned char)shown.bytes[i] >= 0x20 && shown.bytes[i] != 0x7f;
        if (!safe)
            cr_assert_fail("seed %u", trial);
        text_free(&raw);
        text_free(&shown);
    }
}

Test(text, printable_escapes_only_what_it_must)
{
    const char raw[] = "é;\n\xff\xc2\x9b\xef\xbf\xbf😀";
    struct text shown = {0};
    text_add_printable(&shown, raw, strlen(raw));
    cr_expect_str_eq(shown.bytes, "é;\\x0a\\xff\\xc2\\x9b\\xef\\xbf\\xbf😀");
    text_free(&shown);
}

Test(text, numbers_match_printf)
{
    struct text ours = {0}, expected = {0};
    for (int bit = 0; bit < 64; bit++) {
        uint64_t power = UINT64_C(1) << bit, values[] = {power - 1, power, -power};
        for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
            text_add_unsigned(&ours, values[i]);
            text_add_signed(&ours, (int64_t)values[i]);
            text_printf(&expected, "%" PRIu64 "%" PRId64, values[i], (int64_t)values[i]);
        }
    }
    cr_expect_str_eq(ours.bytes, expected.bytes);
    text_free(&ours);
    text_free(&expected);
}

Test(text, commas)
{
    cr_expect(strcmp(with_commas(999).text, "999") == 0);
    cr_expect(strcmp(with_commas(1000).text, "1,000") == 0);
    cr_expect(strcmp(with_commas(UINT64_MAX).text, "18,446,744,073,709,551,615") == 0);
}

Test(notes, are_printable_and_not_repeated)
{
    struct notes notes = {0};
    notes_add(&notes, "Lost %s.", "a\nb");
    notes_add(&notes, "Other.");
    notes_add(&notes, "Lost a\nb.");
    json_t *array = json_notes(&notes), *expected = json_pack("[ss]", "Lost a\\x0ab.", "Other.");
    cr_expect(json_equal(array, expected));
    json_decref(array);
    json_decref(expected);
    notes_free(&notes);
}

Test(text, is_shortened_between_characters)
{
    static const char *const cases[][2] = {
        {"12345678", "12345678"},       {"123456789", "12345..."},
        {"1234€6789", "1234..."},       {"12€6789", "12€..."},
        {"1\n3456789", "1\\x0a345..."}, {"\x80\x80\x80\x80\x80\x80\x80\x80\x80", "..."},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct text text = {0};
        text_add_shortened(&text, cases[i][0], strlen(cases[i][0]), 8);
        cr_expect_str_eq(text_string(&text), cases[i][1]);
        text_free(&text);
    }
}
