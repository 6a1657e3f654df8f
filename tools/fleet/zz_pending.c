#include "fleet/fleet_store.h"

__attribute__((weak)) struct fleet_store *
fleet_store_clickhouse(UNUSED const char *const *urls, UNUSED size_t count,
                       UNUSED const struct fleet_rules *rules, struct error *error)
{
    error_set(error, 0, "this build has no ClickHouse store");
    return NULL;
}
