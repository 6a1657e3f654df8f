/* A tracepoint's fields, and a filter on them. The input is a byte that chooses the format, the
 * payload's size and bytes, and the filter. The formats are fixed, since only the kernel writes
 * them. */
#include <jansson.h>

#include "core/tracepoints/filter.h"
#include "input.h"

#ifdef HAVE_LIBTRACEFS
#include <event-parse.h>

#define FIELDS                                                               \
    "name: made\nID: 1\nformat:\n"                                           \
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n" \
    "\tfield:short small;\toffset:2;\tsize:2;\tsigned:1;\n"                  \
    "\tfield:unsigned int state;\toffset:4;\tsize:4;\tsigned:0;\n"           \
    "\tfield:void * where;\toffset:8;\tsize:8;\tsigned:0;\n"                 \
    "\tfield:char fixed[4];\toffset:16;\tsize:4;\tsigned:0;\n"               \
    "\tfield:u8 address[4];\toffset:20;\tsize:4;\tsigned:0;\n"               \
    "\tfield:__data_loc char[] path;\toffset:24;\tsize:4;\tsigned:0;\n"      \
    "\tfield:__rel_loc char[] near;\toffset:28;\tsize:4;\tsigned:0;\n"       \
    "\tfield:__data_loc s16[] list;\toffset:32;\tsize:4;\tsigned:0;\n"       \
    "\tfield:char rest[];\toffset:36;\tsize:0;\tsigned:0;\n\n"

/* libtraceevent prints the first. It cannot follow the second, so cst does. */
static const char *const FORMATS[] = {
    FIELDS "print fmt: \"%s %s is %s\", REC->fixed, __get_str(path), "
           "__print_symbolic(REC->state, { 2, \"two\" })\n",
    FIELDS "print fmt: \"%s\", known_to_the_kernel_alone(REC->state)\n",
};

static const struct trace_fields *fields_of(size_t choice)
{
    static struct tracepoint tracepoints[ARRAY_LENGTH(FORMATS)];
    static struct trace_fields *fields[ARRAY_LENGTH(FORMATS)];
    size_t i = choice % ARRAY_LENGTH(FORMATS);
    if (!fields[i]) {
        tep_set_loglevel(TEP_LOG_NONE);
        struct tep_handle *parser = tep_alloc();
        tep_set_long_size(parser, sizeof(long));
        tep_parse_format(parser, &tracepoints[i].format, FORMATS[i], strlen(FORMATS[i]), "test");
        MUST_HOLD(tracepoints[i].format);
        fields[i] = trace_fields_new(&tracepoints[i]);
    }
    return fields[i];
}

struct hit {
    const struct trace_fields *fields;
    void *payload;
    size_t size;
};

static void check_printing(const struct hit *hit)
{
    struct text out = {0};
    trace_fields_text(hit->fields, hit->payload, hit->size, &out);
    MUST_HOLD(strcspn(text_string(&out), "\n\r\033") == out.length);
    text_truncate(&out, 0);
    trace_fields_json(hit->fields, hit->payload, hit->size, &out);
    json_t *object = json_loadb(out.bytes, out.length, JSON_DECODE_INT_AS_REAL, NULL);
    MUST_HOLD(json_is_object(object));
    json_decref(object);
    text_free(&out);
}

static struct field_value look_up(const char *field, const void *context)
{
    const struct hit *hit = context;
    return trace_fields_get(hit->fields, hit->payload, hit->size, field);
}

/* The kernel's spelling of a filter must mean the same. Its brackets can make it too deep. */
static void check_filter(const struct hit *hit, const char *source)
{
    struct filter filter, respelled;
    struct error error;
    if (filter_parse(&filter, source, &error) < 0)
        return;
    bool matches = filter_matches(&filter, look_up, hit);
    if (filter_suits_kernel(&filter, hit->fields) && filter.nodes.count < 256) {
        char *spelling = filter_for_kernel(&filter, hit->fields);
        MUST_HOLD(filter_parse(&respelled, spelling, &error) == 0);
        MUST_HOLD(filter_matches(&respelled, look_up, hit) == matches);
        filter_free(&respelled);
        free(spelling);
    }
    filter_free(&filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input in = {data, size};
    struct hit hit = {.fields = fields_of(take_number(&in, 1))};
    hit.size = take_number(&in, 1);
    hit.payload = take_copy(&in, hit.size);
    if (hit.size >= sizeof(uint16_t)) /* the event's ID, by which libtraceevent finds its format */
        *(uint16_t *)hit.payload = 1;
    char *source = xstrndup((const char *)in.next, in.left);
    check_printing(&hit);
    check_filter(&hit, source);
    free(source);
    free(hit.payload);
    return 0;
}
#else
int LLVMFuzzerTestOneInput(const uint8_t *data UNUSED, size_t size UNUSED)
{
    fputs("This fuzzer needs libtracefs.\n", stderr);
    exit(1);
}
#endif
