#include "profile/flamegraph/page.h"

#include "base/embed.h"
#include "profile/flamegraph/markup.h"

EMBED(page_head, "tools/lib/profile/flamegraph/assets/head.html");
EMBED(page_style, "tools/lib/profile/flamegraph/assets/page.css");
EMBED(labels_style, "tools/lib/profile/flamegraph/assets/labels.css");
EMBED(difference_style, "tools/lib/profile/compare/assets/difference.css");
EMBED(common_script, "tools/lib/profile/flamegraph/assets/common.js");
EMBED(model_script, "tools/lib/profile/flamegraph/assets/model.js");
EMBED(selection_script, "tools/lib/profile/flamegraph/assets/selection.js");
EMBED(labels_script, "tools/lib/profile/flamegraph/assets/labels.js");
EMBED(label_panel_script, "tools/lib/profile/flamegraph/assets/label_panel.js");
EMBED(flame_script, "tools/lib/profile/flamegraph/assets/flame.js");
EMBED(strip_script, "tools/lib/profile/flamegraph/assets/strip.js");
EMBED(table_script, "tools/lib/profile/flamegraph/assets/table.js");
EMBED(viewer_script, "tools/lib/profile/flamegraph/assets/viewer.js");
EMBED(controls_script, "tools/lib/profile/flamegraph/assets/controls.js");
EMBED(difference_script, "tools/lib/profile/compare/assets/difference.js");
EMBED(difference_table_script, "tools/lib/profile/compare/assets/difference_table.js");
EMBED(difference_viewer_script, "tools/lib/profile/compare/assets/difference_viewer.js");
EMBED(page_script, "tools/lib/profile/flamegraph/assets/page.js");

void page_write_style(FILE *stream)
{
    fputs(page_style, stream);
    fputs(labels_style, stream);
    fputs(difference_style, stream);
}

void page_write_script(FILE *stream)
{
    const char *const scripts[] = {common_script,
                                   controls_script,
                                   model_script,
                                   selection_script,
                                   labels_script,
                                   label_panel_script,
                                   flame_script,
                                   strip_script,
                                   table_script,
                                   viewer_script,
                                   difference_script,
                                   difference_table_script,
                                   difference_viewer_script,
                                   page_script};
    for (size_t i = 0; i < ARRAY_LENGTH(scripts); i++)
        fputs(scripts[i], stream);
}

void page_begin(const char *title, FILE *stream)
{
    fprintf(stream, "%s<title>", page_head);
    markup_write_text(title, stream);
    fputs("</title>\n<style>\n", stream);
    page_write_style(stream);
    fputs("</style>\n<body class=\"cst-page\">\n", stream);
}

void page_write_data(const struct profile *profile, const char *id, FILE *stream)
{
    fputs("<script type=\"application/json\" id=\"", stream);
    markup_write_text(id, stream);
    fputs("\">", stream);
    page_write_json(profile, stream);
    fputs("</script>\n", stream);
}

void page_end(const char *script, FILE *stream)
{
    fputs("<script>\n", stream);
    page_write_script(stream);
    fprintf(stream, "%s</script>\n</body>\n</html>\n", script);
}

void page_write(const struct profile *profile, FILE *stream)
{
    page_begin(profile->title ?: "Flame graph", stream);
    fputs("<noscript>This page needs JavaScript. An .svg flame graph does not.</noscript>\n",
          stream);
    page_write_data(profile, "profile", stream);
    page_end("cst.profilePage(cst.profileIn('profile'));\n", stream);
}
