#include "annotate/mca/mca.h"

#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/process/child.h"

enum {
    LIMIT_S = 20,
    ATTEMPTS_MAX = 12, /* it names only one kind of instruction that its model lacks at a time */
};

static bool drop_unparsed(const char **lines, size_t count, const char *errors)
{
    bool dropped = false;
    for (const char *next = errors; (next = strstr(next, "<stdin>:"));) {
        char *end;
        size_t index = strtoul(next + strlen("<stdin>:"), &end, 10) - 1;
        next = end;
        if (index < count && lines[index] &&
            has_prefix(end + strspn(end, ":0123456789"), " error")) {
            lines[index] = NULL;
            dropped = true;
        }
    }
    return dropped;
}

/* It spells the operands in its own way, so this goes by the mnemonic and by AVX-512's width. */
static bool drop_unsupported(const char **lines, size_t count, const char *errors)
{
    const char *name = strstr(errors, "note: instruction:");
    if (!name)
        return false;
    name += strlen("note: instruction:");
    name += strspn(name, " \t");
    size_t length = strcspn(name, " \t\n");
    bool wide = strstr(name, "%zmm"), dropped = false;
    for (size_t i = 0; i < count; i++) {
        if (lines[i] &&
            (wide ? strstr(lines[i], "%zmm") != NULL
                  : strcspn(lines[i], " ") == length && !strncmp(lines[i], name, length))) {
            lines[i] = NULL;
            dropped = true;
        }
    }
    return dropped;
}

static int run_once(const struct mca *mca, const char **lines, size_t count, struct child *child,
                    struct error *error)
{
    struct text input = {0};
    for (size_t i = 0; i < count; i++)
        text_printf(&input, "%s\n", lines[i] ? lines[i] : "");
    char *cpu = xasprintf("-mcpu=%s", mca->cpu);
    const char *triple =
        mca->architecture == ARCHITECTURE_X86_64 ? "-mtriple=x86_64" : "-mtriple=aarch64";
    const char *argv[] = {mca->program, triple, cpu, "-iterations=200", NULL};
    struct child_spec spec = {
        .argv = argv, .input = text_string(&input), .limit_ns = LIMIT_S * NS_PER_S};
    int result = child_run(child, &spec, error);
    free(cpu);
    text_free(&input);
    return result;
}

static int read_report(const struct mca *mca, const struct child *child, size_t expected,
                       struct mca_report *report, struct error *error)
{
    const char *errors = text_string(&child->errors);
    if (strstr(errors, "is not a recognized processor"))
        return error_set(error, 0, "llvm-mca does not know the processor '%s'", mca->cpu);
    if (child->timed_out)
        return error_set(error, 0, "llvm-mca was stopped after %d s", LIMIT_S);
    if (!child_succeeded(child) || !child->output.length)
        return error_set(error, 0, "llvm-mca failed: %.*s", (int)strcspn(errors, "\n"), errors);
    FILE *stream = fmemopen(child->output.bytes, child->output.length, "r");
    if (!stream)
        out_of_memory();
    bool whole = mca_report_read(report, stream) && report->latencies.count == expected;
    fclose(stream);
    return whole ? 0 : error_set(error, 0, "llvm-mca's report does not match the code");
}

int mca_run(const struct mca *mca, const char **lines, size_t count, struct mca_report *report,
            struct error *error)
{
    *report = (struct mca_report){0};
    struct child child;
    int result;
    for (int attempt = 1; (result = run_once(mca, lines, count, &child, error)) == 0; attempt++) {
        const char *errors = text_string(&child.errors);
        if (attempt == ATTEMPTS_MAX ||
            !(drop_unparsed(lines, count, errors) || drop_unsupported(lines, count, errors)))
            break;
        child_free(&child);
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        kept += lines[i] != NULL;
    if (result == 0)
        result = read_report(mca, &child, kept, report, error);
    child_free(&child);
    return result;
}

void mca_close(struct mca *mca)
{
    free(mca->program);
}
