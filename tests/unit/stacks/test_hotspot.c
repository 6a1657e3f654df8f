/* HotSpot's frames, threads and locks, on a scripted JVM of each version. */
#include <criterion/criterion.h>
#include <sys/prctl.h>

#include "profile/formats/named_frames.h"
#include "scripted_jvm.h"
#include "stacks/runtimes/hotspot/threads.h"

static struct scripted_jvm *jvm;
static struct scripted_method serve, total, price;
static uint64_t compiled; /* total, with price inlined */

#define FROM_SERVE "shop.Server.serve:1001"

/* Makes a JVM of the next version, whose thread is in `serve`. False after the last. */
static bool next_jvm(void)
{
    unsigned version = jvm ? (unsigned)jvm->layout.version + 4 : 17;
    if (jvm)
        scripted_jvm_free(jvm);
    if (version > 25)
        return false;
    jvm = scripted_jvm_new(version);
    serve = add_method(jvm, "shop/Server", "serve", 1000);
    total = add_method(jvm, "shop/Cart", "total", 20);
    price = add_method(jvm, "shop/Item", "price", 30);
    compiled = add_nmethod(jvm, total, price);
    call_interpreted(jvm, serve, 10);
    return true;
}

#define EXPECT_WALK(wanted)                                                                   \
    do {                                                                                      \
        const char *found = walk_jvm(jvm);                                                    \
        cr_expect_str_eq(found, wanted, "JDK %d gave '%s'", (int)jvm->layout.version, found); \
    } while (0)

#define PUT_CODE(at, literal) put_bytes(jvm, at, literal, sizeof(literal) - 1)

Test(hotspot, interpreted_compiled_and_inlined_frames_come_in_order)
{
    while (next_jvm()) {
        call_compiled(jvm, compiled + INLINED_CALL);
        call_compiled(jvm, compiled + OWN_CALL);
        call_interpreted(jvm, price, 0);
        EXPECT_WALK("shop.Item.price:30 < shop.Cart.total:20 < shop.Item.price:30 < "
                    "shop.Cart.total:21 < " FROM_SERVE);
        size_t count;
        const struct stack_table *table = jvm->binaries.table;
        const struct source_line *line =
            stack_table_lines(table, jvm->walk.frames.items->id, &count);
        cr_expect_str_eq(stack_table_string(table, line->file), "shop/Source.java");
    }
}

Test(hotspot, the_running_bytecode_is_in_a_register)
{
    while (next_jvm()) {
        *register_of(jvm, R13) = serve.bytecode + 3;
        EXPECT_WALK("shop.Server.serve:1000");
    }
}

Test(hotspot, each_instruction_of_a_prologue_and_an_epilogue_finds_the_caller)
{
    /* Each instruction, and by how much it lowers SP. */
    static const struct {
        const char *bytes;
        int size, lowers;
    } CODE[] = {
        {"\x89\x84\x24\x00\xc0\xfe\xff", 7, 0}, {"\x55", 1, 8},  {"\x48\x83\xec\x10", 4, 16},
        {"\x48\x83\xc4\x10", 4, -16},           {"\x5d", 1, -8}, {"\x49\x3b\x67\x28", 4, 0},
        {"\x0f\x87\x80\x00\x00\x00", 6, 0},     {"\xc3", 1, 0}};
    while (next_jvm()) {
        /* A walk that took the frame for whole would skip this caller, and still look right. */
        call_compiled(jvm, compiled + OWN_CALL);
        uint64_t leaf = add_nmethod(jvm, price, price), pc = leaf;
        for (size_t i = 0; i < ARRAY_LENGTH(CODE); pc += CODE[i++].size)
            put_bytes(jvm, pc, CODE[i].bytes, CODE[i].size);
        call(jvm, leaf);
        for (size_t i = 0; i < ARRAY_LENGTH(CODE); i++) {
            EXPECT_WALK("shop.Item.price:30 < shop.Cart.total:20 < " FROM_SERVE);
            *register_of(jvm, REGISTER_PC) += CODE[i].size;
            *register_of(jvm, REGISTER_SP) -= CODE[i].lowers;
        }
    }
}

Test(hotspot, a_method_that_the_interpreter_is_entering_has_its_compiled_caller)
{
    while (next_jvm()) {
        uint64_t fp = *register_of(jvm, REGISTER_FP);
        call_compiled(jvm, compiled + OWN_CALL);
        *register_of(jvm, REGISTER_FP) = fp; /* the compiled code happened to leave it alone */
        *register_of(jvm, R13) = *register_of(jvm, REGISTER_SP);
        *register_of(jvm, RBX) = price.address;
        call(jvm, INTERPRETER);
        EXPECT_WALK("shop.Item.price:30 < shop.Cart.total:20 < " FROM_SERVE);
    }
}

/* Code after the last landmark, OWN_CALL, which is at the start of `total`. */
enum {
    STRAIGHT = 0x70,
    LOOP = 0x80,
    OUTER_LOOP = 0x78,
    RETURN = 0xa0
};

static void put_silent_loop(void)
{
    PUT_CODE(compiled + LOOP, "\x90\x90\x75\xfc");
    PUT_CODE(compiled + RETURN, "\xc3");
    call_compiled(jvm, compiled + LOOP + 1);
}

/* Adds the method Tax.of, and a call of it at that bytecode index of `total`. */
static struct scripted_method add_call_of_tax(uint32_t index, uint8_t opcode)
{
    struct scripted_method tax = add_method(jvm, "shop/Tax", "of", 40);
    add_invoke(jvm, &total, index, opcode, tax);
    return tax;
}

#define EXPECT_AT(offset, wanted)                             \
    do {                                                      \
        *register_of(jvm, REGISTER_PC) = compiled + (offset); \
        EXPECT_WALK(wanted " < " FROM_SERVE);                 \
    } while (0)

Test(hotspot, a_silent_loop_is_found_in_a_method_that_left_no_record)
{
    while (next_jvm()) {
        struct scripted_method tax = add_call_of_tax(20, INVOKESTATIC);
        struct scripted_method round = add_method(jvm, "shop/Money", "round", 50);
        add_invoke(jvm, &tax, 2, INVOKESTATIC, round);
        add_bytecode_loop(jvm, round, 11, 20);
        put_silent_loop();
        EXPECT_AT(LOOP, "shop.Money.round:51 < shop.Tax.of:40 < shop.Cart.total:21");
        EXPECT_AT(STRAIGHT, "[Cart.total or inlined Tax.of, Money.round] < shop.Cart.total:20");
    }
}

Test(hotspot, a_silent_loop_that_may_be_of_two_methods_names_both)
{
    while (next_jvm()) {
        struct scripted_method tax = add_call_of_tax(4, INVOKESTATIC);
        struct scripted_method fee = add_method(jvm, "shop/Fee", "of", 50);
        add_invoke(jvm, &total, 20, INVOKESTATIC, fee);
        add_bytecode_loop(jvm, tax, 0, 20);
        add_bytecode_loop(jvm, fee, 0, 20);
        put_silent_loop();
        EXPECT_AT(LOOP, "[Cart.total or inlined Tax.of, Fee.of] < shop.Cart.total");
    }
}

Test(hotspot, a_loop_names_only_the_methods_that_it_calls)
{
    while (next_jvm()) {
        add_call_of_tax(4, INVOKESTATIC);
        add_invoke(jvm, &total, 20, INVOKESTATIC, add_method(jvm, "shop/Fee", "of", 50));
        add_bytecode_loop(jvm, total, 16, 24);
        put_silent_loop();
        EXPECT_AT(LOOP, "[Cart.total or inlined Fee.of] < shop.Cart.total:21");
    }
}

Test(hotspot, an_inner_loop_of_the_code_is_an_inner_loop_of_the_bytecode)
{
    while (next_jvm()) {
        struct scripted_method tax = add_call_of_tax(20, INVOKESTATIC);
        add_bytecode_loop(jvm, total, 16, 24);
        add_bytecode_loop(jvm, tax, 0, 20);
        put_silent_loop();
        PUT_CODE(compiled + 0x90, "\x75\xe6"); /* back to OUTER_LOOP */
        EXPECT_AT(LOOP, "shop.Tax.of:40 < shop.Cart.total:21");
        EXPECT_AT(OUTER_LOOP, "[Cart.total or inlined Tax.of] < shop.Cart.total");
    }
}

Test(hotspot, a_method_that_may_be_overridden_is_never_taken_for_certain)
{
    for (int is_overridden = 0; is_overridden < 2; is_overridden++, jvm = NULL) {
        while (next_jvm()) {
            struct scripted_method tax = add_call_of_tax(20, INVOKEVIRTUAL);
            add_bytecode_loop(jvm, tax, 0, 20);
            put(jvm, tax.class + jvm->layout.class_subclass, is_overridden ? price.class : 0, 8);
            put_silent_loop();
            if (is_overridden)
                EXPECT_AT(LOOP, "[Cart.total or inlined Tax.of] < shop.Cart.total:21");
            else
                EXPECT_AT(LOOP, "shop.Tax.of:40 < shop.Cart.total:21");
        }
    }
}

Test(hotspot, switches_and_rewritten_bytecodes_are_stepped_over)
{
    while (next_jvm()) {
        struct scripted_method tax = add_call_of_tax(20, INVOKESTATIC);
        struct scripted_method fee = add_method(jvm, "shop/Fee", "of", 50);
        /* A switch whose one case leads to the call, and whose default is the return. */
        PUT_CODE(tax.bytecode, "\xe4\0\0\0"
                               "\0\0\0\x1f"
                               "\0\0\0\1"
                               "\xbf\xbf\xbf\xbf"
                               "\0\0\0\x15"
                               "\xbf\xe0\xbf\xcb\xbf\xbf");
        add_invoke(jvm, &tax, 26, INVOKESTATIC, fee);
        add_bytecode_loop(jvm, fee, 0, 20);
        put_silent_loop();
        EXPECT_AT(LOOP, "shop.Fee.of:50 < shop.Tax.of:41 < shop.Cart.total:21");
    }
}

Test(hotspot, a_loop_that_the_bytecode_does_not_explain_is_not_claimed)
{
    while (next_jvm()) {
        put_silent_loop();
        EXPECT_AT(LOOP, "[Cart.total or inlined code] < shop.Cart.total");
        EXPECT_AT(STRAIGHT, "shop.Cart.total:20");
    }
}

Test(hotspot, checks_are_landmarks_with_the_scope_of_their_trap)
{
    while (next_jvm()) {
        uint64_t trap = add_blob(jvm, "UncommonTrapBlob", 0), blob = compiled - BLOB_CODE + 8;
        add_invoke(jvm, &total, 12, INVOKESTATIC, price);
        put(jvm, compiled + INLINED_CALL - 5, 0xe8 | (trap - compiled - INLINED_CALL) << 8, 5);
        PUT_CODE(compiled + 0x10, "\x75\x26"); /* to the trap */
        PUT_CODE(compiled + 0x30, "\xc3");
        uint64_t null_checks = compiled + 0x2e0;
        put_bytes(jvm, null_checks, (uint32_t[]){1, 0x18, 0x38}, 12);
        put(jvm, blob + jvm->layout.nmethod_null_checks, null_checks - blob, 4);
        put(jvm, blob + jvm->layout.nmethod_null_checks_end, null_checks + 12 - blob, 4);
        call_compiled(jvm, compiled);
        EXPECT_AT(0x14, "shop.Item.price:30 < shop.Cart.total:21");
        EXPECT_AT(0x20, "[Cart.total or inlined Item.price] < shop.Cart.total");
    }
}

Test(hotspot, stubs_and_lambda_classes_are_walked_through_and_hidden)
{
    while (next_jvm()) {
        call_interpreted(jvm, add_method(jvm, "shop/Server$$Lambda+0x00007f01", "run", 0), 0);
        call_compiled(jvm, compiled + OWN_CALL);
        call(jvm, add_blob(jvm, "vtable chunks", 0) + 8);
        EXPECT_WALK("shop.Cart.total:20 < " FROM_SERVE);
        push(jvm, 1);
        push(jvm, compiled + INLINED_CALL); /* looks like a return address, but leads nowhere */
        EXPECT_WALK("shop.Cart.total:20 < " FROM_SERVE);
    }
}

Test(hotspot, a_frame_that_awaits_deoptimization_keeps_its_place)
{
    while (next_jvm()) {
        call_compiled(jvm, compiled + DEOPT_HANDLER);
        put(jvm, *register_of(jvm, REGISTER_SP) + 8, compiled + OWN_CALL, 8);
        call_interpreted(jvm, price, 0);
        EXPECT_WALK("shop.Item.price:30 < shop.Cart.total:20 < " FROM_SERVE);
    }
}

Test(hotspot, a_sleeper_needs_no_frame_pointer)
{
    while (next_jvm()) {
        call_interpreted(jvm, add_method(jvm, "java/lang/Thread", "sleep", 0), 0);
        jvm->registers.known &= ~(UINT64_C(1) << REGISTER_FP);
        EXPECT_WALK("java.lang.Thread.sleep < " FROM_SERVE);
        const struct stack_table *table = jvm->binaries.table;
        for (size_t i = 0; i < 2; i++) {
            string_id path = stack_table_module_of(table, jvm->walk.frames.items[i].id)->path;
            cr_expect_eq(path_is_language_library(stack_table_string(table, path)), i == 0);
        }
    }
}

Test(hotspot, code_that_was_freed_does_not_lend_its_name)
{
    while (next_jvm()) {
        call_compiled(jvm, compiled + OWN_CALL);
        call_interpreted(jvm, price, 0);
        EXPECT_WALK("shop.Item.price:30 < shop.Cart.total:20 < " FROM_SERVE);
        jvm->next_blob -= BLOB_BYTES;
        cr_assert_eq(add_nmethod(jvm, add_method(jvm, "Other", "run", 5), price), compiled);
        EXPECT_WALK("shop.Item.price:30 < Other.run:5 < " FROM_SERVE);
        put(jvm, compiled - BLOB_CODE + jvm->layout.block_used, 0, 1);
        EXPECT_WALK("shop.Item.price:30 < [unknown Java]...");
    }
}

Test(hotspot, a_sample_from_the_time_when_its_code_was_replaced_is_not_named)
{
    while (next_jvm()) {
        call_compiled(jvm, compiled + OWN_CALL);
        EXPECT_WALK("shop.Cart.total:20 < " FROM_SERVE);
        jvm->taken_ns = clock_after_now();
        clock_after_now();
        jvm->next_blob -= BLOB_BYTES;
        add_nmethod(jvm, price, price);
        EXPECT_WALK("[unknown Java] < " FROM_SERVE);
        jvm->taken_ns = 0;
        EXPECT_WALK("shop.Item.price:30 < " FROM_SERVE);
    }
}

Test(hotspot, a_method_is_read_again_after_a_collection)
{
    while (next_jvm()) {
        uint64_t allocated = jvm->allocated;
        call_interpreted(jvm, add_method(jvm, "Old", "run", 1), 0);
        EXPECT_WALK("Old.run:1 < " FROM_SERVE);
        jvm->allocated = allocated;
        add_method(jvm, "New", "run", 2);
        put(jvm, COLLECTIONS_AT, 1, 4);
        EXPECT_WALK("New.run:2 < " FROM_SERVE);
    }
}

Test(hotspot, what_was_read_still_serves_after_the_process_has_ended)
{
    while (next_jvm()) {
        call_compiled(jvm, compiled + OWN_CALL);
        call_interpreted(jvm, price, 0);
        EXPECT_WALK("shop.Item.price:30 < shop.Cart.total:20 < " FROM_SERVE);
        jvm->has_ended = true;
        call_interpreted(jvm, add_method(jvm, "Never", "seen", 1), 0);
        EXPECT_WALK("[unknown Java] < shop.Item.price:30 < shop.Cart.total:20 < " FROM_SERVE);
    }
}

Test(hotspot, a_thread_has_its_whole_name)
{
    static const uint16_t NAME[] = u"pool-with-a-long-name-é\U0001f600";
    while (next_jvm()) {
        add_thread(jvm, gettid(), add_string(jvm, NAME, sizeof NAME - 2, true));
        walk_jvm(jvm);
        cr_expect_str_eq(jvm->walk.thread_name, "pool-with-a-long-name-é\U0001f600");
    }
}

Test(hotspot, a_thread_that_was_seen_before_it_had_a_name_soon_gets_it)
{
    static const uint16_t NAME[] = u"main";
    while (next_jvm()) {
        call_interpreted(jvm, add_method(jvm, "Shop", "run", 1), 0);
        jvm->taken_ns = NS_PER_S;
        walk_jvm(jvm);
        cr_expect_str_eq(jvm->walk.thread_name, "");
        add_thread(jvm, gettid(), add_string(jvm, NAME, sizeof NAME - 2, true));
        jvm->taken_ns += 10 * NS_PER_MS;
        walk_jvm(jvm);
        cr_expect_str_eq(jvm->walk.thread_name, "main");
    }
}

Test(hotspot, flags_are_not_read_before_there_is_a_thread)
{
    while (next_jvm()) {
        struct java_threads threads = {.objects.vm = &(struct vm){&jvm->runtime, jvm->layout}};
        char name[THREAD_NAME_SIZE];
        java_thread_name(&threads, gettid(), gettid(), name, sizeof name);
        cr_expect_not(threads.objects.has_flags);
        java_threads_free(&threads);
    }
}

Test(hotspot, while_objects_move_a_name_must_agree_with_the_kernels)
{
    static const uint16_t NAME[] = u"pool-with-a-long-name";
    static const char *const CASES[][2] = {
        {"pool-with-a-lon", "pool-with-a-long-name"}, {"pool", ""}, {"another-thread", ""}};
    while (next_jvm()) {
        add_thread(jvm, gettid(), add_string(jvm, NAME, sizeof NAME - 2, true));
        struct java_threads threads = {.objects = {.vm = &(struct vm){&jvm->runtime, jvm->layout},
                                                   .has_flags = true,
                                                   .move_concurrently = true}};
        for (size_t i = 0; i < ARRAY_LENGTH(CASES); i++) {
            char name[THREAD_NAME_SIZE];
            prctl(PR_SET_NAME, CASES[i][0]);
            java_thread_name(&threads, gettid(), gettid(), name, sizeof name);
            cr_expect_str_eq(name, CASES[i][1]);
        }
        java_threads_free(&threads);
    }
}

Test(hotspot, a_waiter_knows_who_holds_its_lock)
{
    while (next_jvm()) {
        struct scripted_thread waiter = add_thread(jvm, gettid(), 0);
        const int32_t tid = gettid() + 2;
        add_thread(jvm, tid - 1, 0);
        struct scripted_thread holder = add_thread(jvm, tid, 0);
        jvm->call = &(struct thread_call){0};
        walk_jvm(jvm);
        cr_expect_null(jvm->walk.lock.name);

        struct java_threads threads = {.objects.vm = &(struct vm){&jvm->runtime, jvm->layout}};
        uint64_t class = add_class(jvm, "java/util/concurrent/locks/ReentrantLock$NonfairSync", 0,
                                   (const char *[]){"exclusiveOwnerThread"}, 1);
        put(jvm, waiter.object + PARK_BLOCKER, ADD_WORDS(jvm, 0, class, holder.object), 8);
        cr_expect_eq(java_thread_lock(&threads, gettid()).holder_tid, tid);
        walk_jvm(jvm);
        cr_expect_str_eq(jvm->walk.lock.name, "a ReentrantLock");

        const uint64_t owners[] = {holder.address, UINT64_C(0x10000) * tid - 64, tid + 7};
        for (size_t i = 0; i < ARRAY_LENGTH(owners); i++) {
            put(jvm, waiter.address + jvm->layout.thread_pending_monitor,
                ADD_WORDS(jvm, owners[i], 0), 8);
            struct java_lock lock = java_thread_lock(&threads, gettid());
            cr_expect_str_eq(lock.name, "a Java monitor");
            cr_expect_eq(lock.holder_tid, (i == 2) == (jvm->layout.version == 25) ? tid : 0);
        }
        java_threads_free(&threads);
        jvm->call = NULL;
    }
}

Test(hotspot, a_version_or_a_build_that_is_not_known_is_refused)
{
    jvm = scripted_jvm_new(17);
    add_tables(jvm);
    for (unsigned version = 11; version <= 17; version += 6) {
        struct jvm_layout layout;
        put(jvm, VERSION_AT, version, 4);
        cr_expect_not(jvm_layout_read(&layout, &jvm->runtime, scripted_symbol));
        cr_expect_eq(layout.version, version);
    }
    scripted_jvm_free(jvm);
}
