/* A shard's URL. */
#include "fleet/clickhouse/link.h"

static bool made_of(const char *string, const char *allowed)
{
    return *string && !string[strspn(string, allowed)];
}

static int take_parameter(struct ch_address *address, const char *pair, struct error *error)
{
    const char *value = pair + strcspn(pair, "=");
    value += *value != '\0';
    if (strncmp(pair, "from=", 5) == 0 && made_of(value, "0123456789") && strlen(value) <= 10) {
        address->from_s = strtoull(value, NULL, 10);
        return 0;
    }
    if (strncmp(pair, "database=", 9) == 0 && !strchr("0123456789", *value) &&
        made_of(value, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")) {
        free(address->database);
        address->database = xstrdup(value);
        return 0;
    }
    return error_usage(error,
                       "cannot use '%.*s' in the URL of the shard %s. It takes database=NAME "
                       "(letters, digits and _) and from=SECONDS_SINCE_1970",
                       (int)strcspn(pair, "="), pair, address->name);
}

int ch_address_parse(struct ch_address *address, const char *url, struct error *error)
{
    *address = (struct ch_address){.url = xstrndup(url, strcspn(url, "?")),
                                   .database = xstrdup("cst"),
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    const char *scheme_end = strstr(address->url, "://"), *user_end = strrchr(address->url, '@');
    const char *host = user_end ? user_end + 1 : scheme_end ? scheme_end + 3 : address->url;
    address->name = xstrndup(host, strcspn(host, "/"));
    if (strncmp(url, "http://", 7) != 0 && strncmp(url, "https://", 8) != 0)
        return error_usage(error, "the shard '%s' needs a URL such as http://HOST:8123",
                           address->name);

    char *parameters = xstrdup(url + strlen(address->url)), *rest;
    int result = 0;
    for (char *pair = strtok_r(parameters, "?&", &rest); pair && result == 0;
         pair = strtok_r(NULL, "&", &rest))
        result = take_parameter(address, pair, error);
    free(parameters);
    return result;
}

void ch_address_free(struct ch_address *address)
{
    vector_each (client, &address->idle)
        http_client_free(*client);
    vector_free(&address->idle);
    text_free(&address->settings);
    free(address->url);
    free(address->database);
    free(address->name);
}
