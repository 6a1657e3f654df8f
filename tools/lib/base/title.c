#include "base/title.h"

#include <fnmatch.h>
#include <string.h>

#include "base/io/file.h"
#include "base/memory.h"
#include "base/text.h"

enum {
    WORD_MAX = 255 /* the cost of matching grows faster than the length */
};

/* Each member is a list of shell patterns, with | between them. */
static const struct interpreter {
    const char *names;
    const char *alone;     /* options that leave the next word alone */
    const char *valued;    /* options whose value is the next word */
    const char *no_script; /* exceptions to `alone`: the program is given in another way */
    const char *module;    /* the next word names the script, but not as a file */
} interpreters[] = {
    {"@(python|pypy)*([0-9.])?([dt])", "--|-+([bBdEiIOPqRsSuvx])|-[WX]?*",
     "-[WX]|--check-hash-based-pycs", .module = "-*([bBdEiIOPqRsSuvx])m"},
    {"?(a|ba|da|k|mk|z)sh", "--|[-+]+([aeflnuvxCE])|--@(login|noprofile|norc|posix)",
     .valued = "[-+]*([aeflnuvxCE])[oO]"},
    {"node?(js)",
     "--|--*=*|--no-*|--trace-@(gc|warnings|deprecation)|--perf-@(basic-prof*|prof)|--@(prof|"
     "cpu-prof|jitless|expose[-_]gc|inspect|inspect-brk|enable-source-maps|"
     "interpreted-frames-native-stack)",
     "-r|--@(require|import|loader)", .no_script = "--@(eval|print|run)=*"},
    {"perl*([0-9.])", "--|-+([alnpstTwWX])|-[IMm]?*", .valued = "-I"},
    {"ruby*([0-9.])", "--|-+([adlnpsvw])|-[IrW]?*|--@(jit|yjit|enable?*|disable?*)", "-[Ir]",
     .no_script = "--@(enable|disable)"},
    {"php*([0-9.])", "-[nqf]|-d?*", .valued = "-[cd]"},
    {"lua?(jit)*([0-9.])", "--|-[EWiv]", .valued = "-l"},
    {"java", "-jar|-[DX]?*|--*=*|-@(ea|da|server|verbose)?(:*)|-@(javaagent|agentlib|agentpath):*",
     "-@(cp|classpath|p)|--@(class-path|module-path|add-opens|add-exports|add-modules)",
     "--module=*", "-m|--module"},
    {"Rscript|tclsh*([0-9.])", .alone = "--vanilla"},
};

static bool matches(const char *patterns, const char *word)
{
    if (!patterns || strlen(word) > WORD_MAX)
        return false;
    char *any = xasprintf("@(%s)", patterns);
    bool found = fnmatch(any, word, FNM_EXTMATCH) == 0;
    free(any);
    return found;
}

static void add_word(struct text *title, const char *word)
{
    text_add(title, title->length ? " " : "");
    text_add_shortened(title, word, strlen(word), WORD_MAX);
}

static void add_script(struct text *title, const struct interpreter *interpreter,
                       const char *const *words)
{
    for (; *words && !matches(interpreter->no_script, *words); words++) {
        if (matches(interpreter->module, *words) && words[1]) {
            add_word(title, "-m");
            add_word(title, words[1]);
            return;
        }
        if (matches(interpreter->valued, *words) && words[1]) {
            words++;
        } else if (!matches(interpreter->alone, *words)) {
            if (!strchr("-+@", **words))
                add_word(title, path_basename(*words));
            return;
        }
    }
}

char *title_of_command(const char *const *words)
{
    const char *program = path_basename(words[0]);
    struct text title = {0};
    add_word(&title, program);
    for (size_t i = 0; i < ARRAY_LENGTH(interpreters); i++)
        if (matches(interpreters[i].names, program))
            add_script(&title, &interpreters[i], words + 1);
    return title.bytes;
}
