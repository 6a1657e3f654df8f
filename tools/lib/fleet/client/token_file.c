#include "fleet/client/token_file.h"

#include <string.h>

#include "base/io/text_file.h"
#include "base/memory.h"

enum {
    TOKEN_LENGTH_MAX = 4096
};

static int take_line(struct text_file *file, char **token, struct error *error)
{
    trim_spaces(&file->at, &file->end);
    size_t length = (size_t)(file->end - file->at);
    if (!length || (file->at[0] == '#' && (length == 1 || file->at[1] == ' ')))
        return 0;
    if (*token)
        return error_usage(error, "%s has more than one line, and a token is one", file->name);
    if (length > TOKEN_LENGTH_MAX)
        return error_usage(error, "the token in %s is longer than the limit of %d characters",
                           file->name, TOKEN_LENGTH_MAX);
    for (const char *at = file->at; at < file->end; at++)
        if ((unsigned char)*at < ' ' || (unsigned char)*at > '~')
            return error_usage(error, "the token in %s has a character that is not printable ASCII",
                               file->name);
    *token = xstrndup(file->at, length);
    return 0;
}

char *token_file_read(const char *path, struct error *error)
{
    FILE *stream = fopen(path, "re");
    if (!stream) {
        error_errno(error, "cannot read the token in %s", path);
        return NULL;
    }
    char *token = NULL;
    struct text_file file;
    int result = text_file_open(&file, stream, path, error);
    while (result == 0 && (result = text_file_next(&file, error)) > 0)
        result = take_line(&file, &token, error);
    text_file_close(&file);
    fclose(stream);
    if (result == 0 && !token)
        result = error_usage(error, "%s holds no token. `openssl rand -hex 32` makes one", path);
    if (result == 0)
        return token;
    free(token);
    return NULL;
}
