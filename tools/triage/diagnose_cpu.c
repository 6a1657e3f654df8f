/* The rules for time on a CPU: bursts, storms in the kernel, and hot code. */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "triage/diagnosis.h"

#define HOT_SHARE 0.28    /* of the CPU time, at the low end of its interval */
#define HOT_LEAD 1.5      /* over the third function: in a flat profile nothing stands out */
#define BUSY_CPUS 0.15    /* less than this much of one CPU is not worth a finding */
#define KERNEL_SHARE 0.22 /* of the CPU time */
#define FAULT_NS_MAX \
    15e3 /* with more kernel time than this for each fault, faults are not the cause */
#define FAULTS_PER_NS_MIN 15e-6
#define SWITCH_NS 25e3 /* kernel time that a context switch and its wake-up account for */
#define SHORTEST_RUN_NS 200e6

static double cpu_ns_of(const struct session *session)
{
    double total_ns = 0;
    vector_each (thread, &session->threads)
        total_ns += (double)(*thread)->summary.on_cpu_ns;
    return session->run->cpu_time_known ? (double)(session->run->user_ns + session->run->system_ns)
                                        : total_ns;
}

static void report_bursts(struct diagnosis *diagnosis, struct tally function)
{
    struct finding *finding =
        diagnosis_add(diagnosis, FINDING_SPIN, function.function, function.stack);
    double samples = 0;
    vector_each (burst, &diagnosis->bursts.bursts) {
        if (burst->function != function.function)
            continue;
        episodes_add(&finding->episodes, burst->episode);
        finding->count++;
        finding->longest_ns = MAX(finding->longest_ns, burst->episode.duration_ns);
        samples += (double)burst->count;
    }
    finding->duration_ns = (uint64_t)function.amount;
    finding->count_of = "bursts";
    finding->share =
        fmin(1, samples * diagnosis->session->sample_ns / cpu_ns_of(diagnosis->session));
    finding->share_of = "CPU time";
    finding->role = ROLE_MAY_WAIT;
    finding->weight = RARE_WEIGHT + function.amount / diagnosis->run_ns;
    finding->evidence = xasprintf(
        "It kept a thread busy in %s burst%s. The longest lasted %s, and they took %s in all (%s "
        "samples in unbroken runs). At other times it seldom runs.",
        with_commas(finding->count).text, plural(finding->count),
        duration_text(finding->longest_ns).text, duration_text(finding->duration_ns).text,
        with_commas((uint64_t)samples).text);
    finding->next = xasprintf("cst sample -o bursts.html %s", diagnosis->target);
}

void diagnose_bursts(struct diagnosis *diagnosis)
{
    struct tallies functions = {0};
    vector_each (thread, &diagnosis->session->threads)
        bursts_find(*thread, &diagnosis->own, diagnosis->session->sample_ns, &diagnosis->bursts);
    vector_each (burst, &diagnosis->bursts.bursts)
        tallies_add(&functions, burst->function, burst->stack, (double)burst->episode.duration_ns);
    tallies_sort(&functions);
    for (size_t rank = 0; rank < MIN(functions.list.count, 2); rank++)
        report_bursts(diagnosis, functions.list.items[rank]);
    tallies_free(&functions);
}

/* Sums the samples outside bursts by function. */
static struct tallies tally_samples(struct diagnosis *diagnosis, bool syscalls_only)
{
    struct tallies functions = {0};
    VECTOR(bool) in_burst = {0};
    vector_each (each, &diagnosis->session->threads) {
        const struct session_thread *thread = *each;
        vector_free(&in_burst);
        vector_reserve(&in_burst, thread->samples.count);
        vector_each (burst, &diagnosis->bursts.bursts)
            if (burst->episode.tid == thread->tid &&
                burst->first + burst->count <= thread->samples.count)
                memset(in_burst.items + burst->first, true, burst->count);
        for (size_t i = 0; i < thread->samples.count; i++) {
            stack_id stack = thread->samples.items[i].stack;
            if (!in_burst.items[i] &&
                (!syscalls_only || own_path_of(&diagnosis->own, stack)->in_syscall))
                tallies_add(&functions, own_function_of(&diagnosis->own, stack), stack, 1);
        }
    }
    vector_free(&in_burst);
    tallies_sort(&functions);
    return functions;
}

static double count_of(const struct session *session, const char *event)
{
    const struct count_row *row = counts_find(&session->counts, event);
    return row && count_has_value(&row->count) ? (double)row->count.value : 0;
}

static bool has_fault_samples(const struct session *session)
{
    return session->faults && session->faults->total.samples;
}

/* Where faults cannot be sampled, the function that takes them is the one that the CPU is in. */
static struct tallies tally_faults(struct diagnosis *diagnosis)
{
    if (!has_fault_samples(diagnosis->session))
        return tally_samples(diagnosis, false);
    struct tallies functions = {0};
    vector_each (row, &diagnosis->session->faults->rows)
        tallies_add(&functions, own_function_of(&diagnosis->own, row->stack), row->stack,
                    (double)row->amount.samples);
    tallies_sort(&functions);
    return functions;
}

static struct finding *report_storm(struct diagnosis *diagnosis, enum finding_kind kind,
                                    struct tally top)
{
    struct finding *finding = diagnosis_add(diagnosis, kind, top.function, top.stack);
    finding->duration_ns = diagnosis->session->run->system_ns;
    finding->share = (double)finding->duration_ns / cpu_ns_of(diagnosis->session);
    finding->share_of = "CPU time, in the kernel";
    finding->weight = 1.5 * (double)finding->duration_ns / diagnosis->run_ns;
    return finding;
}

static void report_faults(struct diagnosis *diagnosis, double faults)
{
    struct tallies functions = tally_faults(diagnosis);
    struct tally top = tallies_at(&functions, 0);
    struct finding *finding = report_storm(diagnosis, FINDING_PAGE_FAULTS, top);
    finding->count = (uint64_t)faults;
    finding->count_of = "page faults";
    finding->evidence = xasprintf(
        "%s page faults, %s a second, and %.0f%% of the CPU time in the kernel. This function has "
        "%.0f%% of %s samples of %s.",
        with_commas(finding->count).text,
        with_commas((uint64_t)(faults / diagnosis->run_ns * 1e9)).text, 100 * finding->share,
        100 * top.amount / fmax(functions.total, 1), with_commas((uint64_t)functions.total).text,
        has_fault_samples(diagnosis->session) ? "faults" : "CPU time");
    finding->next =
        xasprintf("cst sample -e page-faults -c 101 -o faults.html %s", diagnosis->target);
    tallies_free(&functions);
}

static void report_syscalls(struct diagnosis *diagnosis)
{
    struct tallies functions = tally_samples(diagnosis, true);
    if (functions.total < 3) { /* it makes its calls without a library */
        tallies_free(&functions);
        functions = tally_samples(diagnosis, false);
    }
    struct tally top = tallies_at(&functions, 0);
    string_id entry = top.function ? own_path_of(&diagnosis->own, top.stack)->library_entry : 0;
    struct finding *finding = report_storm(diagnosis, FINDING_SYSCALLS, top);
    struct text evidence = {0};
    text_printf(&evidence,
                "%.0f%% of the CPU time was in the kernel, which page faults do not account for. "
                "This function has %.0f%% of the %s samples at system calls",
                100 * finding->share, 100 * top.amount / fmax(functions.total, 1),
                with_commas((uint64_t)functions.total).text);
    const char *name = stack_table_string(diagnosis->session->table, entry);
    text_add(&evidence, entry ? ", such as " : "");
    text_add_printable_string(&evidence, name);
    text_add(&evidence, ".");
    finding->evidence = evidence.bytes;
    finding->next = xasprintf("sudo cst trace --syscalls --hist %s", diagnosis->target);
    tallies_free(&functions);
}

void diagnose_kernel_time(struct diagnosis *diagnosis)
{
    const struct session *session = diagnosis->session;
    double system_ns = (double)session->run->system_ns, faults = count_of(session, "page-faults");
    double unexplained_ns = system_ns - SWITCH_NS * count_of(session, "context-switches");
    /* Bursts have findings of their own, and cst's time may all have been in the kernel. */
    double excused_ns = (double)session->cst_cpu_ns;
    vector_each (burst, &diagnosis->bursts.bursts)
        if (own_path_of(&diagnosis->own, burst->stack)->in_syscall)
            excused_ns += (double)burst->episode.duration_ns;
    if (diagnosis->run_ns < SHORTEST_RUN_NS || system_ns < KERNEL_SHARE * cpu_ns_of(session) ||
        system_ns - excused_ns < BUSY_CPUS / 2 * diagnosis->run_ns)
        return;
    if (faults > FAULTS_PER_NS_MIN * diagnosis->run_ns && system_ns < FAULT_NS_MAX * faults)
        report_faults(diagnosis, faults);
    else if (unexplained_ns - excused_ns > BUSY_CPUS * diagnosis->run_ns ||
             system_ns > 0.5 * diagnosis->run_ns)
        report_syscalls(diagnosis);
}

static bool is_explained(const struct diagnosis *diagnosis, string_id function)
{
    const char *name = stack_table_string(diagnosis->session->table, function);
    vector_each (finding, &diagnosis->findings->list)
        if (finding->function && strcmp(finding->function, name) == 0)
            return true;
    return false;
}

void diagnose_hot_code(struct diagnosis *diagnosis)
{
    const struct session *session = diagnosis->session;
    struct tallies functions = tally_samples(diagnosis, false);
    /* The kernel's time counts in the whole, also where it has no samples. */
    double whole = fmax(functions.total, cpu_ns_of(session) / session->sample_ns *
                                             (session->sees_kernel ? 0 : 0.97));
    for (size_t rank = 0; rank < MIN(functions.list.count, 2); rank++) {
        struct tally top = functions.list.items[rank];
        struct share share =
            share_widen(share_estimate(top.amount, whole, whole), profile_bias(session->profile));
        double cpu_ns = top.amount * session->sample_ns;
        if (share.low < HOT_SHARE || cpu_ns < BUSY_CPUS * diagnosis->run_ns ||
            top.amount < HOT_LEAD * tallies_at(&functions, 2).amount ||
            is_explained(diagnosis, top.function))
            continue;
        struct finding *finding =
            diagnosis_add(diagnosis, FINDING_HOT_CODE, top.function, top.stack);
        finding->share = share.value;
        finding->share_of = "CPU time";
        finding->duration_ns = (uint64_t)cpu_ns;
        finding->count = (uint64_t)top.amount;
        finding->count_of = "samples";
        finding->weight = cpu_ns / diagnosis->run_ns;
        finding->evidence = xasprintf(
            "It has %.1f%% ± %.1f of the CPU time (%s samples), library calls included, and keeps "
            "%.2f CPUs busy.",
            100 * share.value, 100 * share_margin(share), with_commas(finding->count).text,
            cpu_ns / diagnosis->run_ns);
        finding->next = xasprintf("cst sample -o flame.html %s", diagnosis->target);
    }
    tallies_free(&functions);
}
