/* The names that a runtime gives to its generated code. */
#include "fuzz.h"
#include "stacks/symbols/jit_map.h"

enum {
    LINES_CHECKED = 50
};

static void check_lookup(const struct jit_map *map, uint64_t address)
{
    const struct symbol *latest = NULL;
    vector_each (symbol, &map->symbols.list)
        if (symbol->start <= address && address < symbol->end &&
            (!latest || symbol->rank > latest->rank))
            latest = symbol;
    const char *name = jit_map_find(map, address);
    MUST_HOLD(name == (latest ? symbols_name(&map->symbols, latest) : NULL));
    MUST_HOLD(!name || (*name && !strpbrk(name, "\r\n")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *stream = fopen(as_file(data, size), "r");
    MUST_HOLD(stream);
    struct jit_map map = {0};
    jit_map_read(&map, stream);
    fclose(stream);
    for (size_t i = 0; i < map.symbols.list.count && i < LINES_CHECKED; i++) {
        check_lookup(&map, map.symbols.list.items[i].start);
        check_lookup(&map, map.symbols.list.items[i].end);
    }
    symbols_free(&map.symbols);
    vector_free(&map.reach);
    return 0;
}
