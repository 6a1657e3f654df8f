#include "profile/summary.h"

#include <string.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/json.h"
#include "profile/functions.h"

enum {
    SUMMARY_FUNCTIONS = 200
};

/* "3 MiB sent", "12 contentions", but "3 MiB of inuse_space". */
static const char *joining_word(const struct profile *profile)
{
    bool is_verb = has_extension(profile->event, "ed") || strcmp(profile->event, "sent") == 0;
    bool has_unit =
        profile->weight_is_time || profile->weight_is_bytes || profile->weight_is_millionths;
    return has_unit && !is_verb ? "of " : "";
}

/* Each of these three ends in a comma if its last words are an aside. */
static void add_weight(const struct profile *profile, struct text *text)
{
    text_add(text, profile_weight_text(profile, (double)profile->total.weight).text);
    if (strcmp(profile->event, "bytes") != 0)
        text_printf(text, " %s%s", joining_word(profile), profile->event);
    if (!profile->uncounted && profile->weight_is_bytes)
        text_printf(text, ", from %s sample%s,", with_commas(profile->total.samples).text,
                    plural(profile->total.samples));
}

static void add_elapsed_time(const struct profile *profile, struct text *text)
{
    text_printf(text, "%s of %s time, summed over threads,",
                duration_text(profile->total.weight).text, profile->event);
}

static void add_samples(const struct profile *profile, struct text *text)
{
    text_printf(text, "%s sample%s of %s", with_commas(profile->total.samples).text,
                plural(profile->total.samples), profile->event);
    if (profile->rate_hz >= 100)
        text_printf(text, " at %s Hz", with_commas((uint64_t)(profile->rate_hz + 0.5)).text);
    else if (profile->rate_hz > 0)
        text_printf(text, " at %.3g Hz", profile->rate_hz);
    else if (profile->period > 1)
        text_printf(text, ", one for every %s,",
                    profile_weight_text(profile, (double)profile->period).text);
    if (!profile->weight_is_time && !profile->period && profile->total.weight)
        text_printf(text, ", for %s events,", with_commas(profile->total.weight).text);
}

void summary_headline(const struct profile *profile, struct text *text)
{
    bool by_weight =
        profile->uncounted || profile->weight_is_bytes || strcmp(profile->event, "samples") == 0;
    (by_weight ? add_weight : profile->elapsed ? add_elapsed_time : add_samples)(profile, text);
    uint64_t duration_ns = profile->end_ns - profile->start_ns;
    if (duration_ns) /* a file need not say */
        text_printf(text, " in %s", duration_text(duration_ns).text);
    else if (text->bytes[text->length - 1] == ',')
        text_truncate(text, text->length - 1);
    text_printf(text, " (%s)", profile->source);
    if (profile->lost)
        text_printf(text, ", %s %s lost", with_commas(profile->lost).text,
                    profile->elapsed && !by_weight ? "records" : "more");
}

void summary_flaws(const struct profile *profile, struct text *text)
{
    if (profile->truncated)
        text_printf(text, "; %s stack%s cut short", with_commas(profile->truncated).text,
                    plural(profile->truncated));
    if (profile->throttled)
        text_printf(text, "; throttled %s time%s", with_commas(profile->throttled).text,
                    plural(profile->throttled));
    if (profile->rate_hz > 0 && !profile->elapsed)
        text_add(text, "; time spent waiting is not seen");
}

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

json_t *summary_json(const struct profile *profile)
{
    struct function_list functions = functions_of(profile);
    json_t *summary = json_object();
    json_object_set_new(summary, "samples",
                        profile->uncounted ? json_null() : count(profile->total.samples));
    json_object_set_new(summary, "lost", count(profile->lost));
    json_object_set_new(summary, "truncated", count(profile->truncated));
    json_object_set_new(summary, "throttled", count(profile->throttled));
    json_object_set_new(summary, "unsampled",
                        profile->uncounted ? json_null() : json_real(profile_bias(profile)));
    json_object_set_new(summary, "source", json_text(profile->source));
    json_object_set_new(summary, "event", json_text(profile->event));
    json_object_set_new(summary, "rate_hz",
                        profile->rate_hz > 0 ? json_real(profile->rate_hz) : json_null());
    json_object_set_new(summary, "period", profile->period ? count(profile->period) : json_null());
    json_object_set_new(summary, "weight", count(profile->total.weight));
    json_object_set_new(summary, "weight_unit",
                        json_text(profile->weight_is_time         ? "ns"
                                  : profile->weight_is_bytes      ? "bytes"
                                  : profile->weight_is_millionths ? "millionths"
                                                                  : "events"));
    if (profile->elapsed) {
        json_object_set_new(summary, "estimated_ns",
                            profile->uncounted ? json_null() : count(profile->total.estimated));
        json_object_set_new(summary, "folded_unit", json_text("us"));
    }
    json_object_set_new(summary, "start_ns", count(profile->start_ns));
    json_object_set_new(summary, "duration_ns", count(profile->end_ns - profile->start_ns));
    json_object_set_new(summary, "notes",
                        profile->notes ? json_notes(profile->notes) : json_array());
    json_object_set_new(summary, "functions", functions_json(&functions, SUMMARY_FUNCTIONS));
    vector_free(&functions.rows);
    return summary;
}
