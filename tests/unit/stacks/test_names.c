#include <criterion/criterion.h>
#include <string.h>
#include <unistd.h>

#include "stacks/symbols/demangle.h"
#include "stacks/symbols/jit_map.h"

static void expect_name(const char *symbol, const char *wanted)
{
    char *name = demangle(symbol);
    cr_expect_str_eq(name, wanted);
    free(name);
}

Test(names, copies_of_a_function_are_that_function)
{
    expect_name("parse.isra.0", "parse");
    expect_name("parse.part.0.constprop.3.cold", "parse");
    expect_name("parse.lto_priv.0", "parse");
    expect_name("parse.llvm.1234567", "parse");
    expect_name("parse.partial", "parse.partial");
    expect_name(".cold", ".cold");
    expect_name("", "");
}

#ifdef HAVE_LIBIBERTY
Test(names, mangled_names_become_readable)
{
    expect_name("_ZN4shop4Cart3addEPKci.cold", "shop::Cart::add");
    expect_name("_ZN4shop3add17h0123456789abcdefE.llvm.42", "shop::add");
    expect_name("_RNvCs1234_4shop3add", "shop::add");
    expect_name("_Znonsense", "_Znonsense");
}
#endif

Test(names, the_last_line_of_a_jit_map_wins)
{
    char lines[] = "1000 1000 wide\n1100 10 old\nrubbish\n0x10f0 0x18 new one\r\n"
                   "ffffffffffffffff 10 wraps\n3000 10\n";
    FILE *stream = fmemopen(lines, strlen(lines), "r");
    struct jit_map *map = xcalloc(1, sizeof *map);
    jit_map_read(map, stream);
    fclose(stream);
    cr_expect_str_eq(jit_map_find(map, 0x1100), "new one");
    cr_expect_str_eq(jit_map_find(map, 0x1108), "old");
    cr_expect_str_eq(jit_map_find(map, 0x1fff), "wide");
    cr_expect_null(jit_map_find(map, 0x2000));
    cr_expect_null(jit_map_find(map, 0x3000));
    jit_map_free(map);
}

Test(names, kernel_symbols_include_modules_and_end_with_the_code)
{
    const char lines[] = "ffffffff81000000 T vfs_read\nffffffff81000100 T _etext\n"
                         "ffffffffc0000000 t xfs_read\t[xfs]\n0000000000000000 T hidden\n";
    FILE *file = tmpfile();
    fputs(lines, file);
    fflush(file);
    char *path = xasprintf("/proc/self/fd/%d", fileno(file));
    struct symbols table = {0};
    symbols_add_kernel(&table, path);
    symbols_sort(&table);
    cr_expect_str_eq(symbols_name(&table, symbols_find(&table, 0xffffffff810000ff)), "vfs_read");
    cr_expect_str_eq(symbols_name(&table, symbols_find(&table, 0xffffffffc0000010)), "xfs_read");
    cr_expect_null(symbols_find(&table, 0xffffffff81000100));
    cr_expect_null(symbols_find(&table, 0));
    symbols_free(&table);
    free(path);
    fclose(file);
}

Test(names, symbols_sort_by_every_bit_of_their_address_and_then_by_rank)
{
    enum {
        COUNT = 3000
    };
    const uint64_t step = 0x9e3779b97f4a7c15; /* odd, so its multiples differ */
    struct symbols table = {0};
    for (int rank = 1; rank >= 0; rank--)
        for (uint64_t i = 1; i <= COUNT; i++)
            symbols_add(&table, i * step, i * step + 1, rank ? "alias" : "best", rank);
    for (int bit = 0; bit < 64; bit++)
        symbols_add(&table, step ^ 1ULL << bit, (step ^ 1ULL << bit) + 1, "best", 0);
    symbols_sort(&table);
    cr_assert_eq(table.list.count, COUNT + 64);
    vector_each (symbol, &table.list) {
        cr_assert(symbol == table.list.items || symbol[-1].start < symbol->start);
        cr_assert_str_eq(symbols_name(&table, symbol), "best");
    }
    symbols_free(&table);
}

Test(names, a_jit_map_has_limits)
{
    char directory[] = "/tmp/cst-jit-XXXXXX";
    cr_assert(mkdtemp(directory) && chdir(directory) == 0);
    struct jit_map *map = xcalloc(1, sizeof *map);
    *map = (struct jit_map){.directory.path = ".", .pid = 1};
    FILE *file = fopen("perf-1.map", "w");
    fprintf(file, "1000 10 %0*d\n2000 10 last", 2 * JIT_LINE_BYTES_MAX, 0);
    fclose(file);
    jit_map_refresh(map);
    cr_expect_eq(strlen(jit_map_find(map, 0x1000)), JIT_LINE_BYTES_MAX - strlen("1000 10 "));
    cr_expect_str_eq(jit_map_find(map, 0x2000), "last");

    cr_assert_eq(truncate("perf-1.map", JIT_MAP_BYTES_MAX + 1), 0);
    jit_map_refresh(map);
    cr_expect_str_eq(map->refusal, "exceeds the limit of 1 GiB");
    jit_map_free(map);
    unlink("perf-1.map");
    rmdir(directory);
}
