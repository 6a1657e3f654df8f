/* The rules of triage on whole scenes: a few threads or processes, and the finding that is right.
 */
#include <criterion/criterion.h>
#include <string.h>

#include "triage/caveats.h"
#include "triage/diagnosis.h"

enum {
    RUN_MS = 4000
};

static struct run run = {.end_ns = RUN_MS * NS_PER_MS};
static struct profile profile;
static struct session *session;
static struct stack_table *table;
static struct findings findings;

static void set_up(void)
{
    session = xcalloc(1, sizeof *session);
    table = stack_table_new();
    *session = (struct session){.run = &run,
                                .table = table,
                                .profile = &profile,
                                .sample_ns = 1e6,
                                .downsampling = 1,
                                .cpu_count = 2};
}

static void tear_down(void)
{
    findings_free(&findings);
    session_free(session);
    stack_table_free(table);
}

TestSuite(rules, .init = set_up, .fini = tear_down);

static uint32_t module_of(const char *path)
{
    struct module module = {.kind = MODULE_FILE, .path = stack_table_add_string(table, path)};
    vector_each (known, &table->modules)
        if (known->path == module.path)
            return (uint32_t)(known - table->modules.items);
    return stack_table_add_module(table, &module);
}

/* "main;py:handle;lib:deflate": root first. A prefix names the module, which is else the program.
 */
static stack_id stack_of(const char *folded)
{
    static const struct {
        const char *prefix, *path;
    } modules[] = {{"py:", "[Python code]"},
                   {"pylib:", "[Python library]"},
                   {"lib:", "/usr/lib/libz.so.1"},
                   {"", "/opt/server"}};
    stack_id stack = EMPTY_STACK;
    char *copy = xstrdup(folded), *rest = copy;
    for (char *name; (name = strsep(&rest, ";"));) {
        size_t i = 0;
        while (strncmp(name, modules[i].prefix, strlen(modules[i].prefix)) != 0)
            i++;
        name += strlen(modules[i].prefix);
        struct source_line line = {.function = stack_table_add_string(table, name), .line = 1};
        frame_id frame =
            *name == '[' ? stack_table_add_label(table, name)
                         : stack_table_add_frame(table, module_of(modules[i].path), line.function);
        if (*name != '[')
            stack_table_name_frame(table, frame, &line, 1);
        stack = stack_table_push(table, stack, frame);
    }
    free(copy);
    return stack;
}

/* A thread with a clock of its own. */
struct actor {
    struct session_thread *thread;
    uint64_t now_ns;
};

static struct actor actor_at(int32_t pid, int32_t tid, const char *name, uint64_t now_ns)
{
    struct session_thread *thread = session_thread(session, pid, tid, now_ns);
    snprintf(thread->comm, sizeof thread->comm, "%s", name);
    thread->activity = activity_of_thread(name);
    return (struct actor){thread, now_ns};
}

static struct actor actor_of(int32_t pid, int32_t tid, const char *name)
{
    return actor_at(pid, tid, name, 0);
}

static bool goes_on(const struct actor *actor)
{
    return actor->now_ns < run.end_ns;
}

/* It gets a sample at each whole millisecond that it passes on a CPU. */
static void compute(struct actor *actor, double duration_ms, const char *stack)
{
    uint64_t end_ns = actor->now_ns + (uint64_t)(duration_ms * 1e6);
    for (uint64_t tick = actor->now_ns / NS_PER_MS + 1; tick * NS_PER_MS <= end_ns; tick++)
        session_add_sample(&(struct sample){.pid = actor->thread->pid,
                                            .tid = actor->thread->tid,
                                            .time_ns = tick * NS_PER_MS,
                                            .stack = stack_of(stack)},
                           session);
    actor->now_ns = end_ns;
}

static void wait_with(struct actor *actor, double duration_ms, enum wait_kind kind,
                      struct wait_detail detail)
{
    struct wait wait = {.pid = actor->thread->pid,
                        .tid = actor->thread->tid,
                        .start_ns = actor->now_ns,
                        .duration_ns = (uint64_t)(duration_ms * 1e6),
                        .blocked = kind != WAIT_CPU,
                        .kind = kind,
                        .detail = kind == WAIT_CPU ? NULL : &detail};
    session_add_wait(&wait, session);
    actor->now_ns += wait.duration_ns;
}

static void wait_at(struct actor *actor, double duration_ms, enum wait_kind kind, const char *stack)
{
    wait_with(actor, duration_ms, kind, (struct wait_detail){.stack = stack_of(stack)});
}

static void idle(struct actor *actor, double duration_ms)
{
    wait_at(actor, duration_ms, WAIT_EVENTS, "main;await_work");
}

static void queue(struct actor *actor, double duration_ms)
{
    wait_with(actor, duration_ms, WAIT_CPU, (struct wait_detail){0});
}

static void finish(struct actor *actor)
{
    thread_summary_end(&actor->thread->summary, actor->now_ns);
}

static struct cause cause_of(enum relation relation, const struct actor *other)
{
    return (struct cause){.relation = relation,
                          .pid = other->thread->pid,
                          .tid = other->thread->tid,
                          .in_target = true,
                          .running = true};
}

static const struct finding *expect_only(enum finding_kind kind, const char *function)
{
    diagnose(session, "-p 7", &findings);
    const struct finding *first = findings.list.items;
    cr_assert_eq(findings.list.count, 1, "%zu findings", findings.list.count);
    cr_assert_str_eq(finding_kind_name(first->kind), finding_kind_name(kind));
    cr_assert_str_eq(first->function ?: "", function);
    return first;
}

static void expect_none(void)
{
    diagnose(session, "-p 7", &findings);
    cr_assert_eq(findings.list.count, 0, "%s", findings.list.items->evidence.bytes);
}

static bool says(const struct finding *finding, const char *words)
{
    return strstr(finding->evidence.bytes, words);
}

/* Hot code. */

static void serve_spread(int pieces, double idle_ms)
{
    static const char *const parts[] = {"main;handle;scan;fetch", "main;handle;scan;filter",
                                        "main;handle;scan;decode", "main;handle;scan;copy",
                                        "main;handle;scan;lock"};
    struct actor server = actor_of(7, 7, "server");
    for (int i = 0; goes_on(&server); idle(&server, idle_ms))
        for (int j = 0; j < pieces; j++)
            compute(&server, 1, parts[i++ % 5]);
    finish(&server);
}

Test(rules, cost_that_is_spread_over_callees_goes_to_the_deepest_function_that_owns_it)
{
    serve_spread(30, 2);
    cr_assert_gt(expect_only(FINDING_HOT_CODE, "scan")->share, 0.99);
}

Test(rules, a_flat_profile_of_short_requests_has_no_owner)
{
    serve_spread(2, 3);
    expect_none();
    cr_assert_null(findings.blind_spot);
}

static void serve_requests(double work_ms, double idle_ms)
{
    struct actor server = actor_of(7, 7, "server");
    for (; goes_on(&server); idle(&server, idle_ms))
        compute(&server, work_ms, "main;handle");
    finish(&server);
}

Test(rules, the_handler_of_many_tiny_requests_is_not_hot)
{
    serve_requests(0.2, 0.53);
    expect_none();
}

Test(rules, short_requests_are_not_hot_while_they_seldom_queue)
{
    serve_requests(2, 7.3);
    expect_none();
}

Test(rules, the_same_requests_are_hot_once_they_queue)
{
    serve_requests(2, 2.3);
    expect_only(FINDING_HOT_CODE, "handle");
}

static void expect_own_function(const char *stack, const char *function)
{
    struct own_code own = {.table = table};
    cr_expect_str_eq(stack_table_string(table, own_function_of(&own, stack_of(stack))), function);
    own_code_free(&own);
}

Test(rules, a_function_is_the_innermost_of_the_users_own_code)
{
    expect_own_function("main;pylib:serve;py:handle;pylib:sub;sre_match", "handle");
    expect_own_function("main;pylib:serve;pylib:parse;sre_match", "parse");
    expect_own_function("runtime.goexit;net/http.serve;main.check;regexp.compile;aeshashbody",
                        "main.check");
    expect_own_function("runtime.goexit;main.run;shop/cart.Total;sort.Slice", "shop/cart.Total");
    expect_own_function("main;sort.constprop.0", "sort.constprop.0");
    expect_own_function("main;send_page;lib:deflate;lib:libz.so.1+0x4970", "send_page");
    expect_own_function("main;server+0x968a0;lib:deflate;lib:libz.so.1+0x4970", "deflate");
}

static void serve_from_pool(int slow_every)
{
    struct actor pool[8];
    for (int i = 0; i < 8; i++)
        pool[i] = actor_of(7, 7 + i, "pool");
    for (int request = 0; request < RUN_MS / 100; request++)
        for (int i = 0; i < 8; i++) {
            bool slow = request % 8 == i && request % slow_every == slow_every - 1;
            idle(&pool[i], 2);
            compute(&pool[i], slow ? 96 : 0, "run;handle;render");
            idle(&pool[i], slow ? 2 : 98);
        }
    for (int i = 0; i < 8; i++)
        finish(&pool[i]);
}

Test(rules, slow_requests_that_take_turns_in_a_pool_are_hot_code)
{
    serve_from_pool(1);
    expect_only(FINDING_HOT_CODE, "render");
}

Test(rules, a_few_of_them_are_bursts)
{
    serve_from_pool(9);
    cr_assert_eq(expect_only(FINDING_SPIN, "render")->count, 4);
}

Test(rules, a_share_of_all_the_cpu_time_counts_the_bursts_too)
{
    struct actor batch = actor_of(7, 20, "batch");
    while (goes_on(&batch))
        compute(&batch, 100, "run;crunch");
    finish(&batch);
    serve_from_pool(9);
    diagnose(session, "-p 7", &findings);
    double bursts_ms = 4 * 96;
    vector_each (finding, &findings.list)
        if (finding->kind == FINDING_HOT_CODE) {
            cr_assert_float_eq(finding->share, RUN_MS / (RUN_MS + bursts_ms), 0.01);
            return;
        }
    cr_assert_fail("no hot code");
}

Test(rules, a_compiler_thread_gets_no_finding)
{
    struct actor compiler = actor_of(7, 8, "C2 CompilerThre");
    for (; goes_on(&compiler); wait_at(&compiler, 200, WAIT_LOCK, "run;get_task"))
        compute(&compiler, 300, "run;optimize");
    finish(&compiler);
    expect_none();
}

Test(rules, the_kernels_polling_thread_is_named_and_not_the_programs_calls)
{
    struct actor server = actor_of(7, 7, "server"), poller = actor_of(7, 8, "iou-sqp-7");
    for (; goes_on(&server); idle(&server, 400))
        compute(&server, 1, "main;await_work");
    poller.now_ns = run.end_ns / 2;
    finish(&poller);
    run.cpu_time_known = true;
    run.system_ns = run.end_ns / 2;
    cr_assert(says(expect_only(FINDING_HOT_CODE, ""), "iou-sqp-7"));
}

Test(rules, without_samples_a_busy_thread_is_still_named)
{
    struct actor server = actor_of(7, 7, "server");
    session->polled = true;
    server.now_ns = run.end_ns;
    finish(&server);
    cr_assert_str_eq(expect_only(FINDING_HOT_CODE, "")->next, "sudo cst sample -o flame.html -p 7");
}

/* Garbage collection. */

Test(rules, a_pause_is_gc_and_the_threads_that_wait_for_it_are_its_evidence)
{
    struct actor worker = actor_of(7, 7, "java"), other = actor_of(7, 9, "pool-1");
    struct actor collector = actor_of(7, 8, "VM Thread");
    while (goes_on(&worker)) {
        for (int i = 0; i < 100; i++, idle(&worker, 6), idle(&other, 7))
            compute(&worker, 1, "py:handle");
        wait_at(&collector, 700, WAIT_CONDITION, "VMThread::run");
        compute(&collector, 300, "VMThread::run;VM_GenCollectForAllocation::doit;mark");
        wait_at(&worker, 300, WAIT_CONDITION, "py:handle;GenCollectedHeap::mem_allocate_work");
        wait_at(&other, 300, WAIT_LOCK, "py:handle;py:lookup");
    }
    finish(&worker), finish(&other), finish(&collector);
    const struct finding *gc = expect_only(FINDING_GC, "handle");
    cr_assert(gc->count == 4 && gc->longest_ns == 300 * NS_PER_MS);
}

static void allocate(double work_ms, double collect_ms)
{
    struct actor server = actor_of(7, 7, "python3");
    for (; goes_on(&server); idle(&server, 1)) {
        compute(&server, work_ms, "py:handle;py:build");
        compute(&server, collect_ms, "py:handle;py:build;[garbage collection];visit");
    }
    finish(&server);
    diagnose(session, "-p 7", &findings);
}

Test(rules, brief_collections_are_found_by_their_sum)
{
    allocate(4, 8);
    cr_assert(findings.list.items->kind == FINDING_GC && !findings.list.items->longest_ns);
    cr_assert_str_eq(findings.list.items->function, "build");
}

Test(rules, a_little_collecting_leaves_hot_code_what_it_is)
{
    allocate(10, 1);
    cr_assert(findings.list.count == 1 && findings.list.items->kind == FINDING_HOT_CODE);
}

/* Processes. */

static void start_children(double cpu_ms, double pause_ms)
{
    struct actor shell = actor_of(7, 7, "sh");
    for (int32_t pid = 100; goes_on(&shell); pid++) {
        struct actor child = actor_at(pid, pid, pid % 2 ? "date" : "cut", shell.now_ns);
        child.thread->parent = shell.thread;
        child.thread->began_in_run = child.thread->ended_in_run = true;
        compute(&child, cpu_ms, "main;start_up");
        finish(&child);
        wait_with(&shell, cpu_ms, WAIT_CHILD,
                  (struct wait_detail){.stack = stack_of("main;run_line"),
                                       .cause = cause_of(RELATION_CHILD, &child)});
        idle(&shell, pause_ms);
    }
    finish(&shell);
}

Test(rules, a_storm_of_brief_processes_is_churn_and_not_their_page_faults)
{
    start_children(3, 1);
    run.cpu_time_known = true;
    run.user_ns = NS_PER_S;
    run.system_ns = 2 * NS_PER_S;
    const struct finding *churn = expect_only(FINDING_PROCESS_CHURN, "run_line");
    cr_assert(churn->count == 1000 && says(churn, "date (500)") && says(churn, "7 (sh)"));
}

Test(rules, a_process_now_and_then_is_no_churn)
{
    start_children(3, 60);
    expect_none();
}

Test(rules, in_a_pipeline_the_stage_that_the_others_wait_for_comes_first)
{
    struct actor cat = actor_of(7, 7, "cat"), gzip = actor_of(8, 8, "gzip");
    compute(&gzip, RUN_MS, "main;compress");
    for (; goes_on(&cat); compute(&cat, 0.1, "main;copy"))
        wait_with(&cat, 30, WAIT_OUTPUT,
                  (struct wait_detail){.stack = stack_of("main;copy"),
                                       .cause = cause_of(RELATION_PIPE_READER, &gzip)});
    finish(&cat), finish(&gzip);
    cr_assert(says(expect_only(FINDING_HOT_CODE, "compress"), "7 (cat) waited"));
}

Test(rules, that_holds_also_if_the_pipes_reader_was_not_found)
{
    struct actor shell = actor_of(6, 6, "sh"), cat = actor_of(7, 7, "cat"),
                 gzip = actor_of(8, 8, "gzip");
    cat.thread->parent = gzip.thread->parent = shell.thread;
    compute(&gzip, RUN_MS, "main;compress");
    for (; goes_on(&cat); compute(&cat, 0.1, "main;copy"))
        wait_with(&cat, 30, WAIT_OUTPUT,
                  (struct wait_detail){.stack = stack_of("main;copy"), .file = "pipe:[1]"});
    finish(&cat), finish(&gzip);
    expect_only(FINDING_HOT_CODE, "compress");
}

Test(rules, a_sleeper_is_not_drawn_as_running_while_cst_attaches)
{
    struct session_thread *thread = actor_of(10, 10, "server").thread;
    session_add_wait(&(struct wait){.pid = 10,
                                    .tid = 10,
                                    .start_ns = 20 * NS_PER_MS,
                                    .duration_ns = 100 * NS_PER_MS,
                                    .blocked = true,
                                    .began_earlier = true},
                     session);
    cr_assert_eq(thread->lane->cells_ns[10][LANE_ON_CPU], 0);
    cr_assert_eq(thread->lane->cells_ns[30][LANE_BLOCKED], NS_PER_MS);
}

Test(rules, a_heartbeat_is_idle_though_most_of_its_sleeps_have_only_a_waker)
{
    struct actor ticker = actor_of(7, 8, "ticker");
    for (int i = 0; goes_on(&ticker); i++)
        if (i % 10 == 3)
            wait_at(&ticker, 100, WAIT_TIMER, "tick");
        else
            wait_with(&ticker, 100, WAIT_UNKNOWN, (struct wait_detail){.woken_by_interrupt = true});
    finish(&ticker);
    expect_none();
}

/* Locks. */

static void wait_for_gil(struct actor *actor, double duration_ms, const char *stack,
                         const struct actor *holder)
{
    wait_with(actor, duration_ms, WAIT_LOCK,
              (struct wait_detail){.stack = stack_of(stack),
                                   .lock_name = "the GIL",
                                   .cause = cause_of(RELATION_RUNTIME_LOCK, holder)});
}

Test(rules, a_thread_that_keeps_the_gil_is_the_cause_of_the_others_stall)
{
    struct actor server = actor_of(7, 7, "python3"), indexer = actor_of(7, 8, "indexer");
    compute(&indexer, RUN_MS, "py:run;py:rebuild");
    for (; goes_on(&server); idle(&server, 2)) {
        wait_for_gil(&server, 25, "py:handle;pylib:stat", &indexer);
        wait_for_gil(&server, 21, "pylib:recv", &indexer);
    }
    finish(&server), finish(&indexer);
    const struct finding *stall = expect_only(FINDING_STALL, "handle");
    cr_assert(says(stall, "for the GIL") && stall->cause.tid == 8);
    cr_assert_eq(stall->cause.stack, stack_of("py:run;py:rebuild"));
}

Test(rules, threads_that_all_run_the_hot_code_do_not_blame_the_gil)
{
    struct actor one = actor_of(7, 7, "python3"), two = actor_of(7, 8, "python3");
    while (goes_on(&one)) {
        compute(&one, 25, "py:handle;py:match");
        wait_for_gil(&two, 25, "py:handle;py:match", &one);
        compute(&two, 25, "py:handle;py:match");
        wait_for_gil(&one, 25, "py:handle;py:match", &two);
    }
    finish(&one), finish(&two);
    expect_only(FINDING_HOT_CODE, "match");
}

Test(rules, a_lock_that_is_built_on_epoll_goes_by_the_function_that_sets_it_apart)
{
    struct actor server = actor_of(7, 7, "server");
    for (; goes_on(&server); wait_at(&server, 500, WAIT_EVENTS, "main;read_query;await"))
        wait_with(&server, 500, WAIT_EVENTS,
                  (struct wait_detail){.stack = stack_of("main;update;lock_row;await"),
                                       .holds_lock = true});
    finish(&server);
    expect_only(FINDING_STALL, "lock_row");
}

/* Who waits for whom. */

static void flush_in_background(uint64_t client_wait_ms)
{
    struct actor flusher = actor_of(7, 8, "flusher");
    for (; goes_on(&flusher); wait_at(&flusher, 200, WAIT_DISK, "run;flush"))
        idle(&flusher, 800);
    finish(&flusher);
    session->serves_clients = true;
    session->longest_client_wait_ns = client_wait_ms * NS_PER_MS;
}

Test(rules, a_long_wait_that_delays_no_client_is_only_noted)
{
    flush_in_background(4);
    expect_none();
    cr_assert(strstr(findings.left_out.bytes, "io in flush (200"));
}

Test(rules, the_same_wait_is_a_finding_if_a_client_waits_too)
{
    flush_in_background(180);
    expect_only(FINDING_IO, "flush");
}

Test(rules, a_job_that_a_server_starts_on_the_side_is_only_noted)
{
    struct actor server = actor_of(7, 7, "server"), job = actor_of(8, 8, "checksum");
    job.thread->parent = server.thread;
    job.thread->began_in_run = job.thread->ended_in_run = true;
    for (; goes_on(&job); idle(&job, 1))
        compute(&job, 4, "main;digest");
    finish(&job);
    session->serves_clients = true;
    session->longest_client_wait_ns = 4 * NS_PER_MS;
    expect_none();
    cr_assert(strstr(findings.left_out.bytes, "hot-code in digest"));
}

Test(rules, one_brief_wait_in_a_server_is_too_little_evidence)
{
    struct actor server = actor_of(7, 7, "server");
    wait_at(&server, 100, WAIT_DISK, "main;commit");
    finish(&server);
    session->serves_clients = true;
    session->longest_client_wait_ns = 100 * NS_PER_MS;
    expect_none();
    cr_assert(strstr(findings.left_out.bytes, "too little evidence: io in commit (100"));
}

Test(rules, clients_that_wait_for_no_visible_reason_forbid_an_all_clear)
{
    serve_spread(2, 3);
    session->longest_client_wait_ns = 800 * NS_PER_MS;
    expect_none();
    cr_assert(strstr(findings.blind_spot, "clients"));
}

Test(rules, one_brief_hold_up_does_not_outrank_a_thread_that_is_never_idle)
{
    struct actor server = actor_of(7, 7, "server"), logger = actor_of(7, 8, "logger");
    compute(&server, RUN_MS, "main;handle");
    wait_at(&logger, 90, WAIT_DISK, "run;flush");
    finish(&server), finish(&logger);
    diagnose(session, "-p 7", &findings);
    cr_assert(findings.list.count == 2 && findings.list.items->kind == FINDING_HOT_CODE);
}

/* CPUs. */

static void crowd(int threads, int cpus)
{
    for (int32_t tid = 7; tid < 7 + threads; tid++) {
        struct actor worker = actor_of(7, tid, "worker");
        for (int cpu = 0; cpu < cpus; cpu++)
            CPU_SET(cpu, &worker.thread->cpus);
        for (; goes_on(&worker); queue(&worker, 4))
            compute(&worker, 4, "run;hash");
        finish(&worker);
    }
}

Test(rules, threads_that_fill_the_machine_are_known_by_what_they_do)
{
    crowd(4, 2);
    cr_assert(says(expect_only(FINDING_HOT_CODE, "hash"), "The CPUs were full"));
}

Test(rules, threads_that_are_kept_to_one_cpu_are_starved_by_that)
{
    crowd(2, 1);
    const struct finding *starved = expect_only(FINDING_CPU_STARVED, "hash");
    cr_assert(says(starved, "only 1 of the 2 CPUs") && !strstr(starved->next, "sudo"));
}

Test(rules, the_process_that_took_the_cpus_is_the_cause)
{
    crowd(1, 2);
    vector_push(&session->neighbours.list,
                (struct neighbour){.pid = 99, .comm = "backup", .cpu_ns = 5 * NS_PER_S});
    const struct finding *starved = expect_only(FINDING_CPU_STARVED, "hash");
    cr_assert(starved->cause.pid == 99 && says(starved, "backup (pid 99, 1.25 CPUs)"));
    cr_assert_str_eq(starved->next, "sudo cst sample -d 5s -p 99");
}

Test(rules, processes_of_one_name_take_the_cpus_together)
{
    crowd(1, 2);
    vector_push(&session->neighbours.list,
                (struct neighbour){.pid = 98, .comm = "make", .cpu_ns = 2 * NS_PER_S});
    for (int pid = 100; pid < 104; pid++)
        vector_push(&session->neighbours.list,
                    (struct neighbour){.pid = pid, .comm = "xz", .cpu_ns = NS_PER_S});
    const struct finding *starved = expect_only(FINDING_CPU_STARVED, "hash");
    cr_assert(starved->cause.pid == 100 && says(starved, "xz (pid 100 and 3 more, 1.00 CPUs)"));
}

/* Caveats. */

Test(rules, the_text_has_only_the_caveats_that_bear_and_no_advice_that_cannot_be_taken)
{
    struct notes notes = {0}, few = {0}, all = {0};
    notes_add(&notes, "Not seen: who ended each wait; that needs root.");
    notes_add(&notes,
              "Lost: 1 sample, because a ring buffer was full; sample less often (-F, -c).");
    notes_add(&notes, "Something new.");
    serve_spread(30, 2);
    expect_only(FINDING_HOT_CODE, "scan");
    struct triage_result result = {.findings = &findings, .notes = &notes, .profile = &profile};
    caveats_choose(&result, false, &few);
    caveats_choose(&result, true, &all);
    cr_assert(few.lines.count == 1 && all.lines.count == 3);
    cr_assert_str_eq(few.lines.items[0], "Something new.");
    cr_assert_str_eq(all.lines.items[1], "Lost: 1 sample, because a ring buffer was full.");
    notes_free(&notes), notes_free(&few), notes_free(&all);
}
