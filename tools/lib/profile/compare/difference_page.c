#include "profile/compare/difference_page.h"

#include "base/embed.h"
#include "profile/compare/difference_facts.h"
#include "profile/flamegraph/page.h"

EMBED(difference_page_script, "tools/lib/profile/compare/assets/difference_page.js");

void difference_page_write(const struct difference *difference, FILE *stream)
{
    char *title = difference_title(difference);
    page_begin(title, stream);
    fputs("<noscript>This page needs JavaScript. An .svg flame graph does not.</noscript>\n"
          "<script type=\"application/json\" id=\"difference\">",
          stream);
    difference_page_write_json(difference, stream);
    fputs("</script>\n", stream);
    page_end(difference_page_script, stream);
    free(title);
}
