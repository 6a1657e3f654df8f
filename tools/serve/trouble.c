/* A fleet repeats its mistakes hundreds of times a second, and the log must stay readable. */
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "serve/server.h"

void trouble_report(const char *format, ...)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char last[1200];
    static uint64_t last_ns, skipped;

    char message[sizeof last];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&lock);
    uint64_t now_ns = clock_now_ns();
    if (last_ns && now_ns - last_ns < (strcmp(message, last) == 0 ? 60 : 1) * NS_PER_S) {
        skipped++;
    } else {
        struct text line = {0};
        text_add_printable_string(&line, message);
        if (skipped)
            text_printf(&line, " (%s earlier not shown)", with_commas(skipped).text);
        fprintf(stderr, "cst serve: %s\n", text_string(&line));
        text_free(&line);
        memcpy(last, message, sizeof last);
        last_ns = now_ns;
        skipped = 0;
    }
    pthread_mutex_unlock(&lock);
}
