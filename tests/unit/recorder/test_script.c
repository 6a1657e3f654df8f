/* The scripted driver reaches real models, and its stacks come out as they were written. */
#include <criterion/criterion.h>
#include <sys/syscall.h>

#include "base/io/file.h"
#include "base/text.h"
#include "models/offcpu/wall.h"
#include "script.h"

static uint64_t weight_in(const struct profile *profile, const char *folded)
{
    uint64_t weight = 0;
    struct call_list list = {0};
    vector_each (row, &profile->rows) {
        struct text text = {0};
        stack_table_calls(profile->table, row->stack, &list);
        vector_each (call, &list.calls)
            text_printf(&text, "%s;", stack_table_string(profile->table, call->line.function));
        if (text.length && has_prefix(text.bytes, folded))
            weight += row->amount.weight;
        text_free(&text);
    }
    vector_free(&list.calls);
    return weight;
}

Test(script, a_wall_profile_has_the_scripted_times_under_the_scripted_stacks)
{
    struct error error;
    struct script *script = script_new();
    struct stacks *stacks = stacks_new(&script->recorder);
    struct wall *wall = wall_new(&script->recorder, stacks, &(struct sampler_options){0}, &error);
    cr_assert(wall, "%s", error.message);
    script_start(script, stacks);
    script_thread(script, SCRIPT_PID, "server");
    script_resume(script, SCRIPT_PID);
    script_run(script, SCRIPT_PID, 200 * NS_PER_MS, "main;parse", NS_PER_MS);
    script_sleep(script, SCRIPT_PID, 300 * NS_PER_MS, "main;fetch;read",
                 (struct thread_call){.number = SYS_read, .file = "socket:[1]"});
    script_end(script);

    const struct profile *profile = wall_finish(wall);
    cr_expect_eq(weight_in(profile, "main;parse;"), 200 * NS_PER_MS);
    cr_expect_eq(weight_in(profile, "main;fetch;read;"), 300 * NS_PER_MS);
    cr_expect_eq(profile->truncated, 0);
    script_free(script);
    wall_free(wall);
    stacks_free(stacks);
}
