/* cst doctor: what works here, why the rest does not, and the least that would fix it. */
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "cli/options.h"
#include "cli/report.h"
#include "doctor/uses.h"

static bool wants_json;

static const struct command command = {
    .name = "doctor",
    .summary = "What works on this machine, and what would fix the rest?",
    .description = "Tries each thing that the tools need, on processes of its own. Gives the cause "
                   "of each failure and its smallest fix, the source that each tool will use, and "
                   "the labs that run. It changes nothing, and exits with 0 whatever it finds.",
    .overhead = "None for other programs: it watches only its own children.",
    .takes_no_target = true,
    .options =
        (const struct option_spec[]){
            {0, "json", NULL, option_flag, &wants_json, "write JSON"},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cst doctor", "what can I measure here?"},
            {"sudo cst doctor", "and what would sudo add?"},
            {"cst doctor --json", "for a script, or a bug report"},
            {0},
        },
};

static const char *const source_names[] = {"perf_event", "fallback", "none"};
static const char *const form_names[] = {"full", "fallback", "none"};

static void print_uses(const struct use *uses, const char *const names[],
                       const struct verdict *verdicts)
{
    for (const struct use *use = uses; use->name; use++) {
        enum form form = use_form(use, verdicts);
        printf("  %-7s %s", use->name, names[form]);
        if (form == FORM_FALLBACK)
            printf(" (%s)", use->fallback);
        for (int id = 0; form == FORM_NONE && id < CHECK_COUNT; id++)
            if ((use->fallback_needs >> id & 1) && !verdicts[id].works)
                printf("; needs %s", verdicts[id].title);
        putchar('\n');
    }
}

/* Each remedy once, with all that it is for. */
static void print_remedies(const struct verdict *verdicts)
{
    bool shown[CHECK_COUNT] = {0};
    for (int id = 0; id < CHECK_COUNT; id++) {
        const struct remedy *remedy = verdicts[id].remedy;
        if (!remedy || shown[id])
            continue;
        printf("\nFor %s", verdicts[id].title);
        for (int later = id + 1; later < CHECK_COUNT; later++) {
            if (verdicts[later].remedy == remedy) {
                printf(", %s", verdicts[later].title);
                shown[later] = true;
            }
        }
        printf(":\n  %s\n  Risk: %s\n", remedy->action, remedy->risk);
    }
}

static void print_optional(void)
{
    puts("Optional libraries:");
    for (const struct optional_library *library = optional_libraries; library->name; library++) {
        const char *fault = optional_library_fault(library);
        printf("  %-4s%-21s%s%s%s\n", fault ? "NO" : "yes", library->name, library->gives,
               fault ? ": " : "", fault ?: "");
    }
    puts("Optional programs:");
    for (const struct optional_program *program = optional_programs; program->name; program++) {
        bool found = optional_program_is_installed(program);
        printf("  %-4s%-21s%s%s%s\n", found ? "yes" : "NO", program->name, program->gives,
               found ? "" : ": install the package ", found ? "" : program->package);
    }
}

static void print_text(const struct host *host, const struct verdict *verdicts)
{
    printf("Linux %s on %s, as user %u%s%s\n", host->system.release, host->system.machine,
           geteuid(), host->container ? ", in a container" : "",
           host->wsl               ? ", under WSL"
           : host->virtual_machine ? ", in a virtual machine"
                                   : "");
    if (host_is_older_than(host, 4, 17))
        puts("This kernel is older than 4.17, the oldest that cst is written for.");
    puts("\nThe source that each tool will use:");
    print_uses(tool_uses, source_names, verdicts);
    puts("The form in which each lab runs:");
    print_uses(lab_uses, form_names, verdicts);

    puts("\nTried:");
    for (const struct verdict *verdict = verdicts + 1; verdict < verdicts + CHECK_COUNT; verdict++)
        printf("  %-4s%-*s%s\n", verdict->works ? "yes" : "NO", verdict->detail[0] ? 21 : 0,
               verdict->title, verdict->detail);
    print_optional();
    print_remedies(verdicts);
}

static json_t *setting_json(long value)
{
    return value == HOST_UNKNOWN ? json_null() : json_integer(value);
}

static json_t *host_json(const struct host *host)
{
    return json_pack("{so so si so so so sb sb sb sb sb sb}", "kernel",
                     json_text(host->system.release), "architecture",
                     json_text(host->system.machine), "uid", (int)geteuid(), "perf_event_paranoid",
                     setting_json(host->paranoid), "ptrace_scope", setting_json(host->ptrace_scope),
                     "kptr_restrict", setting_json(host->kptr_restrict), "seccomp", host->seccomp,
                     "container", host->container, "user_namespace", host->user_namespace,
                     "virtual_machine", host->virtual_machine, "wsl", host->wsl, "lockdown",
                     host->lockdown);
}

static json_t *verdict_json(const struct verdict *verdict)
{
    const struct remedy *remedy = verdict->remedy;
    const char *detail = verdict->detail[0] ? verdict->detail : NULL;
    return json_pack("{sb so so so so}", "works", verdict->works, "detail",
                     json_text(verdict->works ? detail : NULL), "cause",
                     json_text(verdict->works ? NULL : detail), "fix",
                     json_text(remedy ? remedy->action : NULL), "risk",
                     json_text(remedy ? remedy->risk : NULL));
}

static json_t *uses_json(const struct use *uses, const char *const names[],
                         const struct verdict *verdicts)
{
    json_t *object = json_object();
    for (const struct use *use = uses; use->name; use++)
        json_object_set_new(object, use->name, json_text(names[use_form(use, verdicts)]));
    return object;
}

static void print_json(const struct host *host, const struct verdict *verdicts)
{
    json_t *checks = json_object(), *libraries = json_object(), *programs = json_object();
    for (int id = CHECK_NONE + 1; id < CHECK_COUNT; id++)
        json_object_set_new(checks, verdicts[id].name, verdict_json(&verdicts[id]));
    for (const struct optional_library *library = optional_libraries; library->name; library++)
        json_object_set_new(libraries, library->name,
                            json_boolean(!optional_library_fault(library)));
    for (const struct optional_program *program = optional_programs; program->name; program++)
        json_object_set_new(programs, program->name,
                            json_boolean(optional_program_is_installed(program)));
    json_write(json_pack("{so so so so so so}", "host", host_json(host), "tools",
                         uses_json(tool_uses, source_names, verdicts), "labs",
                         uses_json(lab_uses, form_names, verdicts), "checks", checks, "libraries",
                         libraries, "programs", programs),
               stdout);
}

int main(int argc, char **argv)
{
    struct target_spec no_target = {0};
    options_parse(&command, argc, argv, &no_target);

    struct host host = host_read();
    struct verdict verdicts[CHECK_COUNT];
    checks_run(&host, verdicts);
    (wants_json ? print_json : print_text)(&host, verdicts);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    struct error error;
    error_errno(&error, "cannot write the results");
    return report_error(&error);
}
