#include "base/io/text_file.h"

#include <string.h>

#include "base/io/gzip.h"
#include "base/memory.h"

enum {
    CHUNK_SIZE = 64 << 10,
    REPLACEMENT = 0xfffd,
    EXCERPT_LENGTH = 51
};

/* Windows-1252 differs from Unicode only from 0x80 to 0x9f. */
static const uint16_t WINDOWS_1252[32] = {
    0x20ac, 0x81,   0x201a, 0x192,  0x201e, 0x2026, 0x2020, 0x2021, 0x2c6,  0x2030, 0x160,
    0x2039, 0x152,  0x8d,   0x17d,  0x8f,   0x90,   0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
    0x2013, 0x2014, 0x2dc,  0x2122, 0x161,  0x203a, 0x153,  0x9d,   0x17e,  0x178};

void text_add_code_point(struct text *text, uint32_t code)
{
    static const uint8_t LEAD[] = {0, 0xc0, 0xe0, 0xf0};
    if (code == 0)
        return;
    if (code >= 0xd800 && code < 0xe000)
        code = REPLACEMENT;
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text_add_char(text, (char)(LEAD[following] | code >> (6 * following)));
    while (following--)
        text_add_char(text, (char)(0x80 | ((code >> (6 * following)) & 0x3f)));
}

size_t space_length(const char *at, const char *end)
{
    static const char *const WIDE[] = {"\u00a0", "\u2009", "\u202f", "\u200b", "\u3000", "\ufeff"};
    if (at == end || (uint8_t)*at < 0x80)
        return at < end && (*at == ' ' || *at == '\t' || *at == '\n');
    for (size_t i = 0; i < ARRAY_LENGTH(WIDE); i++) {
        size_t length = strlen(WIDE[i]);
        if ((size_t)(end - at) >= length && memcmp(at, WIDE[i], length) == 0)
            return length;
    }
    return 0;
}

void trim_spaces(const char **at, const char **end)
{
    if (*at < *end && (int8_t) * *at > ' ' && (int8_t)(*end)[-1] > ' ') /* the usual case */
        return;
    for (size_t length; (length = space_length(*at, *end));)
        *at += length;
    while (*end > *at) {
        const char *last = *end - 1;
        while (last > *at && (*last & 0xc0) == 0x80)
            last--;
        if (!space_length(last, *end))
            break;
        *end = last;
    }
}

struct excerpt excerpt_of(const char *bytes, size_t length)
{
    struct text text = {0};
    struct excerpt excerpt;
    text_add_shortened(&text, bytes, length, EXCERPT_LENGTH);
    snprintf(excerpt.text, sizeof excerpt.text, "%s", text_string(&text));
    text_free(&text);
    return excerpt;
}

/* Both decoders return how many bytes they used, and leave a character that a chunk cut in two. */
static size_t decode_bytes(struct text_file *file)
{
    const char *raw = text_string(&file->raw);
    size_t at = 0, size = file->raw.length, copied = 0;
    while (at < size) {
        uint8_t byte = (uint8_t)raw[at];
        if (byte && byte < 0x80) {
            at++;
            continue;
        }
        if (size - at < 4 && !file->drained)
            break;
        size_t length = byte ? utf8_length(raw + at, size - at) : 0;
        if (length) {
            at += length;
            continue;
        }
        text_add_bytes(&file->decoded, raw + copied, at - copied);
        text_add_code_point(&file->decoded, byte >> 5 == 4 ? WINDOWS_1252[byte - 0x80] : byte);
        copied = ++at;
    }
    text_add_bytes(&file->decoded, raw + copied, at - copied);
    return at;
}

static uint32_t utf16_unit(const struct text_file *file, size_t at)
{
    const uint8_t *bytes = (const uint8_t *)file->raw.bytes + at;
    return file->encoding == ENCODING_UTF16_LE ? bytes[0] | bytes[1] << 8
                                               : bytes[1] | bytes[0] << 8;
}

static size_t decode_utf16(struct text_file *file)
{
    size_t at = 0, size = file->raw.length;
    for (; at + (file->drained ? 2 : 4) <= size; at += 2) {
        uint32_t code = utf16_unit(file, at);
        if (code >> 10 == 0x36 && at + 4 <= size && utf16_unit(file, at + 2) >> 10 == 0x37) {
            at += 2;
            code = 0x10000 + ((code & 0x3ff) << 10 | (utf16_unit(file, at) & 0x3ff));
        }
        text_add_code_point(&file->decoded, code);
    }
    return at;
}

static void drop_front(struct text *text, size_t length)
{
    if (!length)
        return;
    memmove(text->bytes, text->bytes + length, text->length - length);
    text_truncate(text, text->length - length);
}

static int read_chunk(struct text_file *file, struct error *error)
{
    char chunk[CHUNK_SIZE];
    size_t size = sizeof chunk;
    if (!file->gunzip)
        size = fread(chunk, 1, size, file->stream);
    else if (gunzip_read(file->gunzip, chunk, &size, error) < 0)
        return -1;
    if (ferror(file->stream))
        return error_errno(error, "cannot read %s", file->name);
    text_add_bytes(&file->raw, chunk, size);
    file->drained = size < sizeof chunk;
    return 0;
}

static void decode(struct text_file *file)
{
    drop_front(&file->raw,
               file->encoding == ENCODING_BYTES ? decode_bytes(file) : decode_utf16(file));
}

static bool starts_with(const struct text_file *file, const char *magic)
{
    return strncmp(text_string(&file->raw), magic, strlen(magic)) == 0;
}

static int tell_encoding(struct text_file *file, struct error *error)
{
    if (starts_with(file, "PK\3\4") || starts_with(file, "\xd0\xcf\x11\xe0"))
        return error_set(error, 0,
                         "%s is a spreadsheet workbook or a zip archive, not text. Save the sheet "
                         "as CSV (File > Save As > CSV UTF-8), with the ids formatted as text",
                         file->name);
    size_t size = file->raw.length < 256 ? file->raw.length : 256, zeros[2] = {0}, controls = 0;
    for (size_t at = 0; at < size; at++) {
        zeros[at % 2] += file->raw.bytes[at] == 0;
        controls += (uint8_t)file->raw.bytes[at] < '\t';
    }
    if (starts_with(file, "\xff\xfe") || (zeros[1] > size / 4 && zeros[0] <= size / 32))
        file->encoding = ENCODING_UTF16_LE;
    else if (starts_with(file, "\xfe\xff") || (zeros[0] > size / 4 && zeros[1] <= size / 32))
        file->encoding = ENCODING_UTF16_BE;
    else if (controls > 4)
        return error_set(error, 0,
                         "%s is not text in UTF-8, UTF-16 or Windows-1252. Unpack it, or export "
                         "it as CSV or JSON Lines",
                         file->name);
    return 0;
}

int text_file_open(struct text_file *file, FILE *stream, const char *name, struct error *error)
{
    *file = (struct text_file){.name = name, .stream = stream};
    if (read_chunk(file, error) < 0)
        return -1;
    if (starts_with(file, "\x1f\x8b")) {
        file->gunzip = gunzip_new(stream, name, file->raw.bytes, file->raw.length, error);
        text_truncate(&file->raw, 0);
        if (!file->gunzip || read_chunk(file, error) < 0)
            return -1;
    }
    if (tell_encoding(file, error) < 0)
        return -1;
    decode(file);
    return 0;
}

static int refill(struct text_file *file, struct error *error)
{
    if (file->decoded.length - file->next > TEXT_LINE_MAX)
        return error_set(error, 0,
                         "%s, line %s: longer than %d MiB. Write one request or stack to a line; "
                         "for a JSON array, `jq -c '.[]'` does that",
                         file->name, with_commas(file->line + 1).text, TEXT_LINE_MAX >> 20);
    if (!file->may_rewind) {
        drop_front(&file->decoded, file->next);
        file->next = 0;
    }
    if (read_chunk(file, error) < 0)
        return -1;
    decode(file);
    return 0;
}

int text_file_next(struct text_file *file, struct error *error)
{
    const char *at, *end;
    for (;;) {
        at = text_string(&file->decoded) + file->next;
        end = at + strcspn(at, "\r\n");
        if (file->drained || (end[0] && end[1])) /* an LF may yet follow a CR */
            break;
        if (refill(file, error) < 0)
            return -1;
    }
    if (!*at) {
        file->at = file->end = at;
        return 0;
    }
    file->unterminated = !*end;
    file->next += (size_t)(end - at) + (*end != 0) + (end[0] == '\r' && end[1] == '\n');
    /* Files that were joined with cat have a BOM each. */
    file->at = strncmp(at, "\ufeff", 3) == 0 ? at + 3 : at;
    file->end = end;
    file->line++;
    return 1;
}

void text_file_rewind(struct text_file *file)
{
    file->next = file->line = 0;
    file->at = file->end = NULL;
    file->unterminated = false;
}

void text_file_close(struct text_file *file)
{
    gunzip_free(file->gunzip);
    text_free(&file->raw);
    text_free(&file->decoded);
}
