#include "stacks/runtimes/v8/outline.h"

#include <string.h>
#include <sys/param.h>

#include "base/search.h"
#include "stacks/runtimes/v8/heap.h"

enum {
    WINDOW_UNITS = 32768,
    WORD_UNITS_MAX = 96,
    DEPTH_MAX = 1024,
    LINES_MAX = 1 << 21,
    OWNERS_MAX = 1 << 19,
    END = -1
};

struct word {
    uint16_t units[WORD_UNITS_MAX];
    uint32_t length;
};

/* An open bracket. `${` in a template counts as one. */
struct bracket {
    int closer; /* '`' for `${` */
    uint32_t owner;
    bool class_follows; /* `class` was seen at this depth, and its body was not yet */
    uint32_t class_name;
};

struct scanner {
    struct outline *outline;
    source_reader *read;
    void *context;
    uint32_t length, window_end;
    const uint16_t *next, *limit;
    bool failed, misread, after_return;

    int last;         /* the last token: its character, 'a' for a word, or '0' for another value */
    bool after_class; /* that word was `class` */
    /* `word` is the last one other than `prototype`, and `object` is the one before it. */
    struct word words[3], *word, *object, *spare;
    uint32_t function_name;                /* for the next parenthesis, or 0 */
    bool word_is_member;                   /* a dot came before it */
    bool object_is_word, dot_follows_word; /* not so in `f().word` */
    bool assigning;                        /* the last two tokens were a word and `=` */
    size_t depth;
    struct bracket brackets[DEPTH_MAX];
    uint16_t window[WINDOW_UNITS];
};

static bool ends_line(int unit)
{
    return unit == '\n' || unit == '\r' || (unit | 1) == 0x2029;
}

static void note_lines(struct scanner *scanner, uint32_t from, uint32_t count)
{
    struct outline *outline = scanner->outline;
    for (uint32_t i = 0; i < count; i++) {
        int unit = scanner->window[i];
        if ((unit > '\r' && unit < 0x2028) || !ends_line(unit))
            continue;
        if (unit == '\n' && (i ? scanner->window[i - 1] == '\r' : scanner->after_return))
            outline->line_starts.count--; /* the two end one line */
        vector_push(&outline->line_starts, from + i + 1);
    }
    scanner->after_return = scanner->window[count - 1] == '\r';
    scanner->failed |= outline->line_starts.count > LINES_MAX;
}

static bool move_window(struct scanner *scanner)
{
    uint32_t from = scanner->window_end, count = MIN(scanner->length - from, WINDOW_UNITS);
    if (!count || scanner->failed)
        return false;
    scanner->failed = !scanner->read(from, count, scanner->window, scanner->context);
    if (scanner->failed)
        return false;
    note_lines(scanner, from, count);
    scanner->window_end += count;
    scanner->next = scanner->window;
    scanner->limit = scanner->window + count;
    return true;
}

static inline int peek(struct scanner *scanner)
{
    return scanner->next < scanner->limit || move_window(scanner) ? *scanner->next : END;
}

static inline int take(struct scanner *scanner)
{
    int unit = peek(scanner);
    scanner->next += unit != END;
    return unit;
}

static bool take_if(struct scanner *scanner, int unit)
{
    return peek(scanner) == unit && take(scanner);
}

static bool is_space(int unit)
{
    return unit <= ' ' || unit == 0xa0 || unit == 0xfeff || (unit | 1) == 0x2029;
}

static inline bool is_in_word(int unit)
{
    return (unsigned)((unit | 0x20) - 'a') < 26 || (unsigned)(unit - '0') < 10 || unit == '_' ||
           unit == '$' || unit == '#' || (unit >= 0x80 && !is_space(unit));
}

static bool word_is(const struct word *word, const char *keyword)
{
    size_t length = strlen(keyword);
    for (size_t i = 0; i < length && length == word->length; i++)
        if (word->units[i] != keyword[i])
            return false;
    return length == word->length;
}

static uint32_t keep_word(struct scanner *scanner, const struct word *word)
{
    struct text *names = &scanner->outline->names;
    if (word_is(word, "exports") || names->length > 16 * (size_t)OWNERS_MAX)
        return 0;
    text_add_char(names, '\0');
    uint32_t name = (uint32_t)names->length;
    v8_add_units(names, word->units, word->length);
    return name;
}

/* The name for a function that is assigned to `object.word`. */
static uint32_t keep_member(struct scanner *scanner)
{
    struct text *names = &scanner->outline->names;
    bool is_named = scanner->word_is_member && scanner->object_is_word &&
                    !word_is(scanner->object, "this") && !word_is(scanner->object, "module");
    uint32_t name = is_named ? keep_word(scanner, scanner->object) : 0;
    if (name) {
        text_add_char(names, '.');
        v8_add_units(names, scanner->word->units, scanner->word->length);
    }
    return name;
}

static uint32_t next_position(const struct scanner *scanner)
{
    return scanner->window_end - (uint32_t)(scanner->limit - scanner->next);
}

/* What follows the bracket that was just taken belongs to the innermost open one. */
static void note_owner(struct scanner *scanner)
{
    struct outline *outline = scanner->outline;
    size_t count = outline->owners.count;
    uint32_t owner = scanner->brackets[scanner->depth].owner;
    if (owner == (count ? outline->owners.items[count - 1].name : 0))
        return;
    scanner->misread |= count == OWNERS_MAX;
    if (!scanner->misread)
        vector_push(&outline->owners, (struct outline_owner){next_position(scanner), owner});
}

static void open_bracket(struct scanner *scanner, int closer)
{
    struct bracket *outer = &scanner->brackets[scanner->depth];
    uint32_t owner = 0;
    if (closer == '}' && outer->class_follows) {
        owner = outer->class_name;
        outer->class_follows = false;
    } else if (closer == '}' && scanner->assigning) {
        owner = keep_word(scanner, scanner->word);
    }
    scanner->misread |= scanner->depth + 1 == DEPTH_MAX;
    if (scanner->misread)
        return;
    scanner->brackets[++scanner->depth] = (struct bracket){.closer = closer, .owner = owner};
    note_owner(scanner);
}

static void close_bracket(struct scanner *scanner, int closer)
{
    scanner->misread |= scanner->brackets[scanner->depth].closer != closer;
    if (scanner->misread)
        return;
    scanner->depth--;
    note_owner(scanner);
}

/* Up to the end of a template, or to its next `${`. Returns the token that this makes. */
static int skip_template(struct scanner *scanner)
{
    for (int unit; (unit = take(scanner)) != END && unit != '`';) {
        if (unit == '\\') {
            take(scanner);
        } else if (unit == '$' && take_if(scanner, '{')) {
            open_bracket(scanner, '`');
            return '{';
        }
    }
    return '0';
}

/* A string, or with '/' a regular expression. */
static void skip_quoted(struct scanner *scanner, int quote)
{
    bool in_set = false;
    for (int unit; (unit = take(scanner)) != END && (unit != quote || in_set);) {
        if (unit == '\\' && take(scanner) == '\r')
            take_if(scanner, '\n');
        in_set = quote == '/' && (unit == '[' || (in_set && unit != ']'));
        scanner->misread |= unit == '\n';
    }
}

static void skip_line(struct scanner *scanner)
{
    for (int unit; (unit = take(scanner)) != END && !ends_line(unit);)
        ;
}

static bool skip_comment(struct scanner *scanner)
{
    if (take_if(scanner, '/')) {
        skip_line(scanner);
        return true;
    }
    if (!take_if(scanner, '*'))
        return false;
    for (int unit; (unit = take(scanner)) != END && !(unit == '*' && take_if(scanner, '/'));)
        ;
    return true;
}

/* After a value, a slash divides. Anywhere else it begins a regular expression. */
static bool follows_value(const struct scanner *scanner)
{
    static const char *const KEYWORDS[] = {"return", "typeof", "case",       "in",     "of",
                                           "void",   "delete", "throw",      "else",   "do",
                                           "yield",  "await",  "instanceof", "default"};
    if (scanner->last != 'a')
        return scanner->last == '0' || scanner->last == ')' || scanner->last == ']';
    for (size_t i = 0; i < ARRAY_LENGTH(KEYWORDS) && !scanner->word_is_member; i++)
        if (word_is(scanner->word, KEYWORDS[i]))
            return false;
    return true;
}

static void scan_word(struct scanner *scanner, int first)
{
    struct word *word = scanner->spare;
    struct bracket *bracket = &scanner->brackets[scanner->depth];
    uint32_t length = 1;
    word->units[0] = (uint16_t)first;
    for (int unit; is_in_word(unit = peek(scanner)); scanner->next++)
        if (length < WORD_UNITS_MAX)
            word->units[length++] = (uint16_t)unit;
    word->length = length;

    bool is_member = scanner->last == '.', after_class = scanner->after_class;
    scanner->after_class = !is_member && word_is(word, "class");
    if (scanner->after_class) { /* `Cart = class {` takes the variable's name */
        bracket->class_follows = true;
        bracket->class_name = scanner->assigning ? keep_word(scanner, scanner->word) : 0;
    }
    if (scanner->assigning && (word_is(word, "function") || word_is(word, "async")))
        scanner->function_name = keep_member(scanner);
    if (is_member && word_is(word, "prototype"))
        return;
    scanner->spare = scanner->object;
    scanner->object = scanner->word;
    scanner->object_is_word = scanner->dot_follows_word;
    scanner->word = word;
    scanner->word_is_member = is_member;
    if (after_class && !word_is(word, "extends"))
        bracket->class_name = keep_word(scanner, scanner->word);
}

/* Returns the token that begins with `unit`, having taken all of it. */
static int scan_punctuation(struct scanner *scanner, int unit)
{
    if (scanner->after_class && unit != '{') /* it was only the name of a property */
        scanner->brackets[scanner->depth].class_follows = false;
    scanner->after_class = false;
    if (unit == '(' && scanner->function_name)
        vector_push(&scanner->outline->assigned,
                    (struct outline_owner){next_position(scanner) - 1, scanner->function_name});
    if (unit != '*')
        scanner->function_name = 0;
    scanner->dot_follows_word = unit == '.' && scanner->last == 'a';
    switch (unit) {
    case '(':
    case '[':
    case '{':
        open_bracket(scanner, unit == '(' ? ')' : unit == '[' ? ']' : '}');
        return unit;
    case ')':
    case ']':
    case '}':
        if (unit == '}' && scanner->brackets[scanner->depth].closer == '`') {
            close_bracket(scanner, '`');
            return skip_template(scanner);
        }
        close_bracket(scanner, unit);
        return unit;
    case '`':
        return skip_template(scanner);
    case '/':
        if (follows_value(scanner))
            return unit;
        /* fall through */
    case '"':
    case '\'':
        skip_quoted(scanner, unit);
        return '0';
    case '+':
    case '-':
        return take_if(scanner, unit) ? '0' : unit; /* as in `i++ / 2` */
    default:
        return unit;
    }
}

static void scan(struct scanner *scanner)
{
    if (take_if(scanner, '#'))
        skip_line(scanner);
    for (int unit; !scanner->misread && (unit = take(scanner)) != END;) {
        int token = 'a';
        if (is_space(unit) || (unit == '/' && skip_comment(scanner)))
            continue;
        if (is_in_word(unit))
            scan_word(scanner, unit);
        else
            token = scan_punctuation(scanner, unit);
        scanner->assigning = token == '=' && scanner->last == 'a';
        scanner->last = token;
    }
    while (move_window(scanner)) /* for the lines that remain */
        ;
}

void outline_read(struct outline *outline, uint32_t length, source_reader *read, void *context)
{
    struct scanner *scanner = xmalloc(sizeof *scanner);
    memset(scanner, 0, offsetof(struct scanner, brackets[1]));
    scanner->outline = outline;
    scanner->read = read;
    scanner->context = context;
    scanner->length = length;
    scanner->next = scanner->limit = scanner->window;
    scanner->word = &scanner->words[0];
    scanner->object = &scanner->words[1];
    scanner->spare = &scanner->words[2];
    vector_push(&outline->line_starts, 0);
    scan(scanner);
    if (scanner->failed)
        outline_free(outline);
    else if (scanner->misread || scanner->depth)
        vector_free(&outline->owners);
    free(scanner);
}

uint32_t outline_line(const struct outline *outline, uint32_t position)
{
    return (uint32_t)search_first(i, 0, outline->line_starts.count,
                                  outline->line_starts.items[i] > position);
}

const char *outline_owner(const struct outline *outline, uint32_t position)
{
    size_t count = vector_count_up_to(&outline->owners, position, position);
    uint32_t name = count ? outline->owners.items[count - 1].name : 0;
    return name ? outline->names.bytes + name : NULL;
}

const char *outline_assigned_name(const struct outline *outline, uint32_t position)
{
    size_t count = vector_count_up_to(&outline->assigned, position, position);
    const struct outline_owner *last = count ? &outline->assigned.items[count - 1] : NULL;
    return last && last->position == position ? outline->names.bytes + last->name : NULL;
}

size_t outline_bytes(const struct outline *outline)
{
    return outline->line_starts.capacity * sizeof(uint32_t) +
           (outline->owners.capacity + outline->assigned.capacity) * sizeof(struct outline_owner) +
           outline->names.capacity;
}

void outline_free(struct outline *outline)
{
    vector_free(&outline->line_starts);
    vector_free(&outline->owners);
    vector_free(&outline->assigned);
    text_free(&outline->names);
}
