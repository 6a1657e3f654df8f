/* The names that stand in for a function's, and how they are told from real ones. */
#include <criterion/criterion.h>

#include "profile/formats/named_frames.h"

Test(named_frames, a_place_is_recognised_whatever_its_module_is_called)
{
    const char *const cases[][2] = {{"/lib/libstdc++.so.6", "libstdc++.so.6+0x1f"}, {"", "0x1f"}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char *name = name_of_place(cases[i][0], 0x1f);
        cr_assert_str_eq(name, cases[i][1]);
        cr_assert(name_is_place(name) && !name_is_function(name));
        free(name);
    }
}

Test(named_frames, a_function_may_look_a_little_like_a_place_or_a_label)
{
    const char *const names[] = {"pad<(N+0x10)>", "operator+", "[u8]::to_vec", "f+0x"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        cr_assert(name_is_function(names[i]), "%s", names[i]);
    cr_assert_not(name_is_function("[libc.so.6]"));
}
