#include <criterion/criterion.h>

#include "scripted_v8.h"
#include "stacks/runtimes/inlined.h"

#define CALLERS "Cart.total:7 checkout:10"

static struct scripted_v8 *world;
static struct text frames;

static void set_up(void)
{
    world = scripted_v8_new();
    push_callers(world);
}

static void tear_down(void)
{
    scripted_v8_free(world);
    text_free(&frames);
}

TestSuite(v8, .init = set_up, .fini = tear_down);

static const char *walk_from(uint64_t pc)
{
    scripted_v8_walk(world, registers_at(world, pc), &frames);
    return text_string(&frames);
}

static uint64_t return_to_total(void)
{
    return world->total.start + AT_CALL_OF_PRICE;
}

Test(v8, each_tier_has_its_function_and_line)
{
    push_frame(world, return_to_total(), &world->price);
    cr_assert_str_eq(walk_from(world->price.start + AT_OWN_CODE), "price:3 " CALLERS);
    cr_assert_str_eq(walk_from(world->price.start + AT_INLINED_CODE), "tax:2 price:4 " CALLERS);
}

Test(v8, a_module_has_a_path_and_is_the_users_own)
{
    const struct v8_function *tax = v8_function_of(&world->v8->codes.functions, world->tax.shared);
    cr_assert_str_eq(v8_function_call(tax, 0).file, "/my shop/shop.js");
    cr_assert_not(v8_function_call(tax, 0).is_library);
    set_field(world, world->script, 16, new_string(world, "/app/node_modules/shop/index.js"));
    cr_assert(v8_function_of(&world->v8->codes.functions, world->price.shared)->script->is_library);
}

Test(v8, a_script_beyond_the_budget_for_outlines_has_names_but_no_lines)
{
    struct v8_functions *functions = &world->v8->codes.functions;
    functions->outline_bytes = V8_OUTLINE_BYTES_MAX - 1;
    const struct v8_function *tax = v8_function_of(functions, world->tax.shared);
    cr_assert_str_eq(tax->name, "tax");
    cr_assert_eq(outline_bytes(&tax->script->outline), 0);
    cr_assert_eq(v8_function_call(tax, tax->start).line, 0);
    v8_functions_free(functions);
    tax = v8_function_of(functions, world->tax.shared);
    cr_assert_gt(v8_function_call(tax, tax->start).line, 0);
    cr_assert_eq(functions->outline_bytes, outline_bytes(&tax->script->outline));
}

/* The collector overwrites a moved object's map with its new address, and mends pointers later. */
Test(v8, a_script_that_is_being_moved_is_read_later_and_not_kept_without_its_names)
{
    struct v8_functions *functions = &world->v8->codes.functions;
    for (unsigned field = 8; field <= 16; field += 8) { /* its source, then its name */
        struct v8_object script = v8_object_at(&world->v8->heap, world->script);
        uint64_t string = v8_field(&script, field);
        uint64_t map = v8_object_at(&world->v8->heap, string).words[0];
        set_field(world, string, 0, v8_address(world->script));
        cr_assert_null(v8_function_of(functions, world->total.shared));
        set_field(world, string, 0, map);
        const struct v8_function *total = v8_function_of(functions, world->total.shared);
        cr_assert_str_eq(total->name, "Cart.total");
        cr_assert_str_eq(total->script->file, "/my shop/shop.js");
        v8_functions_free(functions);
    }
}

Test(v8, the_caller_is_kept_in_a_prologue_and_an_epilogue)
{
    push_word(world, return_to_total());
    cr_assert_str_eq(walk_from(world->price.start), "price:3 " CALLERS);
    cr_assert_str_eq(walk_from(world->price.start + AT_RETURN), "price:4 " CALLERS);
    push_word(world, world->fp);
    cr_assert_str_eq(walk_from(world->price.start + 5), "price:3 " CALLERS);
}

Test(v8, a_builtin_without_a_frame_keeps_its_inlined_caller)
{
    push_frame(world, return_to_total(), &world->price);
    uint64_t return_address = world->price.start + AT_INLINED_CODE;
    struct registers registers = registers_at(world, BUILTINS_START + AT_ARRAY_MAP);
    register_set(&registers, 10, return_address);
    scripted_v8_walk(world, registers, &frames);
    cr_assert_str_eq(frames.bytes, "ArrayMap:0 tax:2 price:4 " CALLERS);
    push_word(world, return_address);
    cr_assert_str_eq(walk_from(BUILTINS_START + AT_INLINE_CACHE), "tax:2 price:4 " CALLERS);
    push_word(world, SMI(7));
    cr_assert_str_eq(walk_from(BUILTINS_START + AT_INLINE_CACHE), "tax:2 price:4 " CALLERS);
}

Test(v8, an_old_return_address_is_not_believed)
{
    push_word(world, world->price.start + AT_INLINED_CODE);
    push_word(world, SMI(7));
    cr_assert_str_eq(walk_from(BUILTINS_START + AT_INLINE_CACHE), "Cart.total:0 checkout:10");
}

Test(v8, another_closure_in_the_same_place_does_not_mislead)
{
    set_field(world, world->checkout.closure, 24, world->tax.shared);
    cr_assert_str_eq(walk_from(return_to_total()), CALLERS);
}

Test(v8, a_function_that_was_collected_is_marked)
{
    set_field(world, world->checkout.closure, 24, world->tax.shared);
    set_field(world, world->checkout.shared, 0, 0);
    cr_assert_str_eq(walk_from(return_to_total()), "Cart.total:7 [unknown JavaScript]:0");
}

Test(v8, code_that_came_after_the_sample_is_not_believed)
{
    push_frame(world, return_to_total(), &world->tax);
    cr_assert_str_eq(walk_from(world->price.start + AT_INLINED_CODE), "tax:0 " CALLERS);
}

Test(v8, code_that_was_replaced_is_read_again)
{
    push_frame(world, return_to_total(), &world->price);
    walk_from(world->price.start + AT_INLINED_CODE);
    uint64_t points[] = {0, source_position("n + tax", -1)};
    set_field(world, world->price.code, 24, new_positions(world, points, 1));
    age_the_cache(world);
    cr_assert_str_eq(walk_from(world->price.start + AT_INLINED_CODE), "price:4 " CALLERS);
}

Test(v8, what_was_read_outlasts_the_process)
{
    push_frame(world, return_to_total(), &world->price);
    walk_from(world->price.start + AT_OWN_CODE);
    world->gone = true;
    age_the_cache(world);
    cr_assert_str_eq(walk_from(world->price.start + AT_INLINED_CODE), "tax:2 price:4 " CALLERS);
}

Test(v8, maglev_code_is_placed_by_its_calls_and_checks)
{
    struct v8_code code;
    uint64_t data = add_maglev_code(world, &code);
    maglev_read_landmarks(&code, &world->v8->heap, data);
    static const struct {
        uint32_t offset;
        struct v8_place place;
        const char *label;
    } WANTED[] = {{2, {-1, NOT_INLINED}, "[price or inlined sum, tax]"},
                  {7, {-1, 0}, NULL},
                  {10, {20, 0}, NULL},
                  {20, {-1, 0}, NULL},
                  {30, {25, 0}, NULL},
                  {35, {-1, 0}, NULL}, /* the next landmark in memory is the caller's */
                  {38, {-1, NOT_INLINED}, "[price or inlined sum, tax]"},
                  {40, {50, NOT_INLINED}, NULL},
                  {48, {-1, NOT_INLINED}, "[price or inlined tax]"}};
    for (size_t i = 0; i < ARRAY_LENGTH(WANTED); i++) {
        struct intern callees = {0};
        struct v8_place place = maglev_place(&code, WANTED[i].offset, &callees);
        char *label = inlined_label("price", &callees);
        cr_expect_arr_eq(&place, &WANTED[i].place, sizeof place, "row %zu", i);
        cr_expect_str_eq(intern_count(&callees) ? label : "", WANTED[i].label ?: "", "row %zu", i);
        free(label);
        intern_free(&callees);
    }
    free_maglev_code(&code);
}

Test(v8, a_name_may_be_in_pieces_of_either_width)
{
    uint64_t wide = new_array(world, 0, (uint16_t[]){0xe9, 0xd83d, 0xde00, '\n'}, 4, 2);
    uint64_t pair = new_array(world, 1, (uint64_t[]){new_string(world, "caf"), wide}, 2, 8);
    set_field(world, pair, V8_ARRAY_LENGTH, SMI(7));
    v8_add_name(&frames, &world->v8->heap, pair);
    cr_assert_str_eq(frames.bytes, "café😀\\x0a");
    set_field(world, pair, 16, pair); /* it now contains itself */
    cr_assert_not(v8_string_read(&world->v8->heap, pair, 0, 7, (uint16_t[7]){0}));
}

Test(v8, only_checked_versions_are_known)
{
    cr_assert_not_null(v8_offsets_of(12, 4));
    cr_assert_null(v8_offsets_of(12, 5));
}

static bool read_text(uint32_t from, uint32_t count, uint16_t *units, void *text)
{
    for (uint32_t i = 0; i < count; i++)
        units[i] = ((const unsigned char *)text)[from + i];
    return true;
}

Test(v8, the_outline_names_what_a_function_belongs_to)
{
    /* The function's parameters begin with "(f". */
    static const char *const CASES[][2] = {
        {"class A { m(f) {} }", "A"},
        {"class A extends mixin(class { x() {} }) { y() { z() } m(f) {} }", "A"},
        {"const B = class extends A { m(f) {} }", "B"},
        {"A.prototype = { m(f) {} }", "A"},
        {"class A { m() { function inner(f) {} } }", ""},
        {"x = { class: 1 }; if (y) { function g(f) {} }", ""},
        {"class A { a() { '}'; \"{\"; /[/}]/; `}${{ b: `}` }}`; /* } */ } // }\n m(f) {} }", "A"},
        {"class A { a() { return i++ / 2 } b() { return /{/ } m(f) {} }", "A"},
        {"class A { m(f) { } ", ""},
        {"A.prototype.total = async function* sum(f) {}", "A.total"},
        {"g().total = function (f) {}", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
        struct outline outline = {0};
        const char *source = CASES[i][0];
        uint32_t at = (uint32_t)(strstr(source, "(f") - source);
        outline_read(&outline, (uint32_t)strlen(source), read_text, (void *)source);
        const char *name = outline_assigned_name(&outline, at) ?: outline_owner(&outline, at);
        cr_expect_str_eq(name ?: "", CASES[i][1], "%s", source);
        outline_free(&outline);
    }
}

Test(v8, lines_end_in_any_of_three_ways)
{
    struct outline outline = {0};
    outline_read(&outline, 8, read_text, "a\r\nb\rc\nd");
    const uint32_t lines[] = {1, 1, 1, 2, 2, 3, 3, 4};
    for (uint32_t at = 0; at < ARRAY_LENGTH(lines); at++)
        cr_expect_eq(outline_line(&outline, at), lines[at]);
    outline_free(&outline);
}
