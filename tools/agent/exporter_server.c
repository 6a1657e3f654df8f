/* Turns each parcel into gzipped pprof, for the shipper. */
#include <string.h>

#include "agent/exporter.h"
#include "base/clock.h"
#include "profile/formats/pprof.h"

#define LAST_TRY_NS (5 * NS_PER_S)

struct server_outlet {
    struct outlet outlet;
    struct shipper *shipper;
};

static void put(struct outlet *outlet, struct parcel *parcel)
{
    char *body = NULL;
    struct shipment shipment = {.start_wall_ns = parcel->start_wall_ns,
                                .end_wall_ns = parcel->end_wall_ns,
                                .samples = parcel->profile->total.samples,
                                .lost = parcel->profile->lost};
    struct error error;
    FILE *stream = open_memstream(&body, &shipment.body_size);
    if (!stream || pprof_write(parcel->profile, stream, &error) < 0 || fclose(stream) != 0)
        out_of_memory();
    shipment.body = body;
    shipper_put(((struct server_outlet *)outlet)->shipper, &shipment);
    free(body);
    parcel_free(parcel);
}

static struct outlet_totals close_outlet(struct outlet *outlet)
{
    struct shipper_totals totals =
        shipper_stop(((struct server_outlet *)outlet)->shipper, LAST_TRY_NS);
    free(outlet);
    return (struct outlet_totals){totals.sent, totals.dropped, totals.waiting, totals.refused};
}

/* SERVICE.cpu{host=h,k=v} */
static void write_name(const struct common_labels *labels, struct text *name)
{
    struct text others = {0};
    vector_each (label, &labels->labels) {
        if (strcmp(label->key, "service") == 0)
            text_add(name, label->value);
        else
            text_printf(&others, "%s%s=%s", others.length ? "," : "", label->key, label->value);
    }
    text_printf(name, ".cpu{%s}", text_string(&others));
    text_free(&others);
}

struct outlet *outlet_to_server(struct shipper_options options, const struct common_labels *labels,
                                struct error *error)
{
    if (pprof_available(error) < 0)
        return NULL;
    struct text name = {0};
    write_name(labels, &name);
    options.name = name.bytes;
    struct shipper *shipper = shipper_start(&options, error);
    text_free(&name);
    if (!shipper)
        return NULL;
    struct server_outlet *self = xmalloc(sizeof *self);
    *self = (struct server_outlet){{put, close_outlet}, shipper};
    return &self->outlet;
}
