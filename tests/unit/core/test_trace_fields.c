/* Decoding made-up payloads by made-up formats, with no kernel. */
#ifdef HAVE_LIBTRACEFS
#include <criterion/criterion.h>
#include <event-parse.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "core/tracepoints/fields.h"

#define HEAD                       \
    "name: made\nID: 1\nformat:\n" \
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"

static const char every_kind[] =
    HEAD "\tfield:short small;\toffset:2;\tsize:2;\tsigned:1;\n"
         "\tfield:unsigned int state;\toffset:4;\tsize:4;\tsigned:0;\n"
         "\tfield:void * where;\toffset:8;\tsize:8;\tsigned:0;\n"
         "\tfield:char fixed[4];\toffset:16;\tsize:4;\tsigned:0;\n"
         "\tfield:u8 address[4];\toffset:20;\tsize:4;\tsigned:0;\n"
         "\tfield:__data_loc char[] path;\toffset:24;\tsize:4;\tsigned:0;\n"
         "\tfield:__rel_loc char[] near;\toffset:28;\tsize:4;\tsigned:0;\n"
         "\tfield:__data_loc s16[] list;\toffset:32;\tsize:4;\tsigned:0;\n\n"
         "print fmt: \"%s is %s\", __get_str(path), __print_symbolic(REC->state, { 2, \"two\" })\n";

static const struct {
    uint16_t type;
    int16_t small;
    uint32_t state;
    uint64_t where;
    char fixed[4];
    uint8_t address[4];
    uint32_t path_at, near_at, list_at;
    char path[4], near[4];
    int16_t list[2];
} payload = {1,
             -3,
             2,
             0xffff000000000010,
             {'f', 'u', 'l', 'l'},
             {127, 0, 0, 1},
             4 << 16 | 36,
             4 << 16 | 8,
             4 << 16 | 44,
             "a\nb",
             "rel",
             {-1, 2}};

static struct tep_handle *parser;
static struct trace_fields *fields;
static struct text text, json;

static void plan(const char *format, const char *system)
{
    parser = tep_alloc();
    tep_set_long_size(parser, sizeof(long));
    struct tracepoint tracepoint = {0};
    cr_assert_eq(tep_parse_format(parser, &tracepoint.format, format, strlen(format), system), 0);
    fields = trace_fields_new(&tracepoint);
}

/* From a copy of exactly that size, so that the sanitizer sees a read past its end. */
static void decode(const void *bytes, size_t size)
{
    void *copy = memcpy(malloc(size), bytes, size);
    text_truncate(&text, 0);
    text_truncate(&json, 0);
    trace_fields_text(fields, copy, size, &text);
    trace_fields_json(fields, copy, size, &json);
    free(copy);
}

static void release(void)
{
    trace_fields_free(fields);
    tep_free(parser);
    text_free(&text);
    text_free(&json);
}

TestSuite(trace_fields, .fini = release);

Test(trace_fields, every_kind_of_field)
{
    plan(every_kind, "test");
    decode(&payload, sizeof payload);
    cr_assert_str_eq(json.bytes, "{\"small\":-3,\"state\":2,\"where\":\"0xffff000000000010\","
                                 "\"fixed\":\"full\",\"address\":[127,0,0,1],"
                                 "\"path\":\"a\\u000ab\",\"near\":\"rel\",\"list\":[-1,2]}");
    cr_assert_str_eq(text.bytes, "a\\x0ab is two");
}

Test(trace_fields, what_a_short_payload_lacks_is_null)
{
    plan(every_kind, "test");
    for (size_t size = 1; size < sizeof payload; size++) {
        decode(&payload, size);
        json_t *object = json_loads(json.bytes, 0, NULL);
        cr_assert(json_is_null(json_object_get(object, "list")), "%s", json.bytes);
        cr_assert(strstr(text.bytes, "list=?"));
        json_decref(object);
    }
}

Test(trace_fields, arguments_of_system_calls_get_their_declared_types)
{
    plan(HEAD "\tfield:int dfd;\toffset:8;\tsize:8;\tsigned:0;\n"
              "\tfield:umode_t mode;\toffset:16;\tsize:8;\tsigned:0;\n"
              "\tfield:long ret;\toffset:24;\tsize:8;\tsigned:1;\n\n"
              "print fmt: \"0x%lx\", REC->dfd\n",
         "syscalls");
    const int64_t words[] = {1, 0xffffff9c, 0644, -2};
    decode(words, sizeof words);
    cr_assert_str_eq(text.bytes, "dfd=-100 mode=0644 ret=-2 (ENOENT)");
    cr_assert_str_eq(json.bytes, "{\"dfd\":-100,\"mode\":420,\"ret\":-2}");
}
#endif
