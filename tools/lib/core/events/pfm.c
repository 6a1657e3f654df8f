#include "core/events/pfm.h"

#ifdef HAVE_LIBPFM

#include <dlfcn.h>
#include <perfmon/pfmlib.h>
#include <stdio.h>

/* libpfm4 carries its own copy of the kernel's header, which would clash with the real one. */
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>

static struct {
    __typeof__(pfm_initialize) *initialize;
    __typeof__(pfm_strerror) *strerror;
    __typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
    __typeof__(pfm_get_pmu_info) *get_pmu_info;
    __typeof__(pfm_get_event_next) *get_event_next;
    __typeof__(pfm_get_event_info) *get_event_info;
    __typeof__(pfm_get_event_attr_info) *get_event_attr_info;
} pfm;

#ifdef CST_STATIC /* the portable build has the library linked in */
#define OPEN_LIBRARY() (&pfm)
#define BIND(library, function) (pfm.function = pfm_##function)
#else
#define OPEN_LIBRARY() dlopen("libpfm.so.4", RTLD_NOW)
#define BIND(library, function) (pfm.function = dlsym(library, "pfm_" #function))
#endif

static bool load(void)
{
    static bool tried, loaded;
    if (!tried) {
        tried = true;
        void *library = OPEN_LIBRARY();
        loaded = library && BIND(library, initialize) && BIND(library, strerror) &&
                 BIND(library, get_os_event_encoding) && BIND(library, get_pmu_info) &&
                 BIND(library, get_event_next) && BIND(library, get_event_info) &&
                 BIND(library, get_event_attr_info) && pfm.initialize() == PFM_SUCCESS;
    }
    return loaded;
}

int event_pfm_find(const char *name, struct perf_event_attr *attr, struct error *error)
{
    if (!load())
        return 0;
    /* The library may know a longer perf_event_attr than our headers do. */
    union {
        struct perf_event_attr attr;
        char room[2 * sizeof(struct perf_event_attr)];
    } encoded = {.room = {0}};
    pfm_perf_encode_arg_t argument = {.attr = &encoded.attr, .size = sizeof argument};
    int result = pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &argument);
    if (result == PFM_ERR_NOTFOUND || result == PFM_ERR_INVAL || result == PFM_ERR_NOTSUPP)
        return 0;
    if (result != PFM_SUCCESS)
        return error_usage(error, "libpfm4 cannot encode '%s': %s.", name, pfm.strerror(result));
    attr->type = encoded.attr.type;
    attr->config = encoded.attr.config;
    attr->config1 = encoded.attr.config1;
    attr->config2 = encoded.attr.config2;
    attr->exclude_user = encoded.attr.exclude_user;
    attr->exclude_kernel = encoded.attr.exclude_kernel;
    return 1;
}

static void visit_event(int index, event_name_visitor *visit, void *context)
{
    pfm_event_info_t event = {.size = sizeof event};
    if (pfm.get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    bool has_masks = false;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm.get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        char name[256];
        snprintf(name, sizeof name, "%s.%s", event.name, mask.name);
        visit(name, context);
        has_masks = true;
    }
    if (!has_masks)
        visit(event.name, context);
}

void event_pfm_names(event_name_visitor *visit, void *context)
{
    if (!load())
        return;
    /* The installed library may know more models than the PFM_PMU_MAX of our header. */
    for (int model = 0; model < 4 * PFM_PMU_MAX; model++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm.get_pmu_info(model, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = pmu.first_event; index != -1; index = pfm.get_event_next(index))
            visit_event(index, visit, context);
    }
}

#else

int event_pfm_find(UNUSED const char *name, UNUSED struct perf_event_attr *attr,
                   UNUSED struct error *error)
{
    return 0;
}

void event_pfm_names(UNUSED event_name_visitor *visit, UNUSED void *context)
{
}

#endif
