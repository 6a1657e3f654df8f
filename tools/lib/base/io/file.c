#include "base/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

char *file_read(const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct text content = {0};
    text_add(&content, "");
    char block[16384];
    ssize_t length;
    while ((length = read(fd, block, sizeof block)) > 0)
        text_add_bytes(&content, block, length);
    int cause = errno;
    close(fd);
    if (length < 0)
        text_free(&content);
    else if (content.length && content.bytes[content.length - 1] == '\n')
        text_truncate(&content, content.length - 1);
    errno = cause;
    return content.bytes;
}

bool file_read_number(const char *path, long *value)
{
    char *content = file_read("%s", path), *end = content;
    long number = content ? strtol(content, &end, 10) : 0;
    bool found = end != content;
    if (found)
        *value = number;
    free(content);
    return found;
}

bool file_field(const char *content, const char *label, uint64_t *value)
{
    for (const char *line = content; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (has_prefix(line, label)) {
            *value = strtoull(line + strlen(label), NULL, 10);
            return true;
        }
    }
    return false;
}

bool has_prefix(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool has_extension(const char *path, const char *extension)
{
    size_t length = strlen(path), tail = strlen(extension);
    return length >= tail && strcasecmp(path + length - tail, extension) == 0;
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
