/* The page: one document, one style and one script. The last two begin with
 * profile/flamegraph/page.h's components. It holds no data: assets/site.js asks the routes of
 * api.c. */
#include <string.h>

#include "base/embed.h"
#include "profile/flamegraph/page.h"
#include "serve/http.h"

EMBED(site_document, "tools/serve/assets/index.html");
EMBED(site_style, "tools/serve/assets/site.css");
EMBED(site_times, "tools/serve/assets/times.js");
EMBED(site_address, "tools/serve/assets/address.js");
EMBED(site_selector, "tools/serve/assets/selector.js");
EMBED(site_selector_box, "tools/serve/assets/selector_box.js");
EMBED(site_chart, "tools/serve/assets/chart.js");
EMBED(site_side, "tools/serve/assets/side.js");
EMBED(site_result_viewer, "tools/serve/assets/result_viewer.js");
EMBED(site_results, "tools/serve/assets/results.js");
EMBED(site_script, "tools/serve/assets/site.js");

/* Nothing inline and nothing from elsewhere, so a name that became markup could still do nothing.
 */
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

static void write_document(FILE *stream)
{
    fputs(site_document, stream);
}

static void write_style(FILE *stream)
{
    page_write_style(stream);
    fputs(site_style, stream);
}

static void write_script(FILE *stream)
{
    const char *const scripts[] = {site_times,         site_address, site_selector,
                                   site_selector_box,  site_chart,   site_side,
                                   site_result_viewer, site_results, site_script};
    page_write_script(stream);
    for (size_t i = 0; i < ARRAY_LENGTH(scripts); i++)
        fputs(scripts[i], stream);
}

static const struct site_file {
    const char *path, *content_type;
    void (*write)(FILE *stream);
} files[] = {
    {"/", "text/html; charset=utf-8", write_document},
    {"/site.css", "text/css; charset=utf-8", write_style},
    {"/site.js", "text/javascript; charset=utf-8", write_script},
};

static void reply_file(const struct site_file *file, struct http_reply *reply)
{
    FILE *stream = reply_stream(reply);
    file->write(stream);
    fclose(stream);
    reply->content_type = file->content_type;
    reply->policy = policy;
}

bool site_route(const struct http_request *request, struct http_reply *reply)
{
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        if (strcmp(request_path(request), files[i].path) == 0) {
            reply_file(&files[i], reply);
            return true;
        }
    }
    return false;
}
