"""Listings against objdump and addr2line, through tests/programs/list_code.c."""
import platform
import re
import shutil
import subprocess
from collections import namedtuple

import pytest

from support import REPO, need_program

SUBJECT = REPO / "tests/programs/listing_subject.cc"
Function = namedtuple("Function", "name symbol samples loops instructions cases")
Instruction = namedtuple("Instruction",
                         "address text samples loop memory reads writes addresses lines")
REGISTERS = {
    "x86_64": "ax cx dx bx sp bp si di".split() + [f"r{n}" for n in range(8, 16)]
    + [f"v{n}" for n in range(32)] + [f"k{n}" for n in range(16)] + ["flags"],
    "aarch64": [f"x{n}" for n in range(32)] + [f"v{n}" for n in range(32)] + ["flags"],
}
# In the order of `effects` in the subject: loads and stores, what is read, what is written.
EFFECTS = {
    "x86_64": """ > ax flags | ax > ax flags | > v1 | > v2 | si di > ax | > | ax cx > ax | cx > ax
        | L ax di > flags | S di v1 > | LS ax di > flags | ax cx flags > ax | ax flags > ax
        | ax cx dx > ax dx flags | ax > dx | S bx sp > sp | ax cx > ax flags | ax v1 > v1
        | v0 v1 v2 > v2 | v0 v1 > v1 | cx dx > ax bx | k1 > ax | L si di v17 > k1 | S di v1 k1 >
        | L dx di v17 > v1 | L sp > sp""",
    "aarch64": """L x1 x2 > x0 | L x1 > x0 x1 x2 | S x0 x1 > x1 | x0 x1 > flags | x0 > x0
        | x1 x2 flags > x0 | v0 v1 v2 > v0 | S x1 x2 > x0 | x1 x2 > x0 flags | > | x30 >""",
}


def output(*argv):
    return subprocess.run(list(map(str, argv)), check=True, capture_output=True, text=True).stdout


def tool(machine, name):
    name = name if machine == platform.machine() else f"{machine}-linux-gnu-{name}"
    need_program(name)
    return name


def build_id(path):
    return "".join(re.findall(r"Build ID: (\w+)", output("readelf", "-n", path)))


def parse(text):
    functions = []
    for kind, *fields in (line.split("\t") for line in text.splitlines()):
        if kind == "function":
            functions.append(Function(*fields[:2], int(fields[2]), [], [], {}))
        elif kind == "loop":
            functions[-1].loops.append(tuple(map(int, fields[1:])))
        elif kind == "case":
            functions[-1].cases.setdefault(int(fields[0], 16), set()).add(int(fields[1], 16))
        else:
            functions[-1].instructions.append(Instruction(
                int(fields[0], 16), fields[1], int(fields[2]), int(fields[3]), fields[4],
                *(int(bits, 16) for bits in fields[5:8]), fields[8:]))
    return functions


@pytest.fixture(name="listed")
def _listed(program):
    """Gives the functions, and the notes or the error. `samples` are by offset."""
    if subprocess.run(["pkg-config", "capstone"], check=False).returncode:
        pytest.skip("Capstone is not installed")
    archives = [REPO / "build/release/tool-annotate.a"]
    archives += [REPO / f"build/release/lib{name}.a"
                 for name in "fleet stacks profile recorder core base".split()]
    wanted = "capstone libdw libelf jansson libtracefs libtraceevent liblzma libzstd"
    packages = [name for name in wanted.split()
                if not subprocess.run(["pkg-config", name], check=False).returncode]
    iberty = ["-liberty"] * ("/" in output("cc", "-print-file-name=libiberty.a"))
    driver = program("list_code", *archives, *iberty, "-lm",
                     *output("pkg-config", "--libs", *packages).split())

    def run(path, name="", samples=(), *, recorded=None, binaries=(), status=0, env=None):
        result = subprocess.run(
            [driver, path, build_id(path) if recorded is None else recorded, name, "9999",
             *binaries],
            input="".join(f"{at} {count}\n" for at, count in dict(samples).items()),
            capture_output=True, text=True, check=False, env=env)
        assert result.returncode == status, result.stderr
        return parse(result.stdout), result.stderr
    return run


@pytest.fixture(name="built", scope="module")
def _built(tmp_path_factory):
    """The subject. Its offsets are its addresses, as GNU ld lays out a PIE."""
    directory = tmp_path_factory.mktemp("listing")

    def build(machine=platform.machine(), language="c"):
        path = directory / f"{machine}-{language}"
        if not path.exists():
            compiler = [tool(machine, "gcc"), "-O2", "-g", "-fPIE", "-x", language, SUBJECT]
            output(*compiler, "-DTWIN", "-c", "-o", f"{path}.o")
            output(*compiler, "-x", "none", f"{path}.o", "-pie", "-Wl,--build-id", "-o", path)
        return path
    return build


def objdump(path, machine=platform.machine(), *options):
    """{address: (symbol, text)}"""
    found, symbol = {}, None
    for line in output(tool(machine, "objdump"), "-dwz", "--no-show-raw-insn", "-j", ".text",
                       *options, path).splitlines():
        if match := re.fullmatch(r"\w+ <(.*)>:", line):
            symbol = match[1]
        elif match := re.fullmatch(r" *(\w+):\t(.*)", line):
            found[int(match[1], 16)] = symbol, match[2]
    return found


def addresses_of(path, *symbols):
    return [at for at, (symbol, text) in objdump(path).items()
            if symbol in symbols and not re.search("nop|xchg +%ax", text)]


@pytest.mark.parametrize("machine, language", [
    ("x86_64", "c"), ("aarch64", "c"), (platform.machine(), "c++")])
def test_instructions_lines_and_samples_agree_with_binutils(listed, built, machine, language):
    path = built(machine, language)
    truth = {at: text for at, (symbol, text) in objdump(path, machine).items()
             if re.search("nested|interpret|twin|main|shop", symbol)
             and not re.search("nop|xchg", text)}
    samples = {at: 1 + at % 7 for at in truth}
    functions, _ = listed(path, samples=samples)
    found = {one.address: one for function in functions for one in function.instructions}
    assert {at: one.samples for at, one in found.items() if one.samples} == samples
    assert found.keys() <= objdump(path, machine).keys()
    totals = [function.samples for function in functions]
    assert totals == sorted(totals, reverse=True) and sum(totals) == sum(samples.values())
    places = output(tool(machine, "addr2line"), "-aie", path, *map(hex, truth))
    for at, place in zip(truth, re.split(r"(?m)^0x\w+\n", places)[1:], strict=True):
        assert [line.rsplit(":", 1)[1] for line in reversed(found[at].lines)] == \
            re.findall(r":(\d+)", place), hex(at)
        if target := re.match(r"(?:j\w+|call|b|bl)\s+(\w+ <[a-z][\w@.+]*>)", truth[at]):
            assert found[at].text.endswith(target[1])


@pytest.mark.parametrize("machine", EFFECTS)
def test_registers_loads_and_stores(listed, built, machine):
    def names(bits):
        return [name for n, name in enumerate(REGISTERS[machine]) if bits >> n & 1]
    if machine != platform.machine() == "aarch64":
        pytest.skip("this machine's objdump does not read AVX-512")
    (function,), _ = listed(built(machine), "effects")
    wanted = EFFECTS[machine].split("|")
    for one, effects in zip(function.instructions[:len(wanted)], wanted, strict=True):
        found = [*one.memory.split(), *names(one.reads), ">", *names(one.writes)]
        assert found == effects.split(), one.text
        assert bool(one.addresses) == bool(one.memory) and one.addresses & ~one.reads == 0


def test_unknown_instructions_keep_their_size_without_objdump(listed, built):
    path = built("x86_64")
    (function,), notes = listed(path, "effects", env={"PATH": "/nonexistent"})
    assert [one.address for one in function.instructions] == \
        [at for at, (symbol, _) in objdump(path, "x86_64").items() if symbol == "effects"]
    assert ("Not decoded" in notes) == any("unknown" in one.text for one in function.instructions)


def test_a_sample_puts_garbled_code_back_in_step(listed, built):
    path = built("x86_64")
    start = min(at for at, (symbol, _) in objdump(path, "x86_64").items() if symbol == "garbled")
    (function,), notes = listed(path, "garbled", {start + 2: 5})
    assert [one.text for one in function.instructions if one.samples] == ["incl %eax"]
    assert f"Not sure of the instructions of garbled after {start:x}" in notes


@pytest.mark.parametrize("machine, name, depths", [
    ("x86_64", "nested", [1, 2, 2, 3]), ("aarch64", "nested", [1, 2, 2, 3]),
    ("x86_64", "side_door", [1]), ("x86_64", "backwards", [])])
def test_loops_nest(listed, built, machine, name, depths):
    (function,), _ = listed(built(machine), name)
    assert sorted(depth for depth, _ in function.loops) == depths


def test_the_cases_of_a_jump_table_are_in_its_loop(listed, built):
    (function,), _ = listed(built("x86_64"), "interpret")
    assert any(re.search(r"jmpq? \*", one.text) for one in function.instructions)
    cases = [one for one in function.instructions if re.search(r"\$0x(b|17|25|35|43),", one.text)]
    assert len(cases) >= 5 and all(one.loop >= 0 for one in cases)
    assert all(one.loop < 0 for one in function.instructions if re.search("^ret|abort", one.text))


@pytest.mark.parametrize("flags", ["-O2 -fPIE -pie", "-O2 -fno-pie -no-pie", "-Os -fPIE -pie"])
@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_jump_tables_are_those_that_the_compiler_wrote(listed, tmp_path, family, machine, flags):
    """lld leaves the addresses in a table to its relocations."""
    *flags, kind = flags.split()
    compiler, linker = [tool(machine, "gcc")], []
    if family == "clang":
        need_program("clang")
        need_program("ld.lld")
        compiler, linker = ["clang", f"--target={machine}-linux-gnu"], ["-fuse-ld=lld"]
    assembly, path = tmp_path / "tables.s", tmp_path / "tables"
    output(*compiler, *flags, "-S", REPO / "tests/programs/jump_tables.c", "-o", assembly)
    output(*compiler, kind, *linker, "-Wa,-L", "-Wl,--discard-none", assembly, "-o", path)
    labels = {name: int(address, 16) for address, name in re.findall(
        r"(?m)^(\w+) \w (\S+)$", output(tool(machine, "nm"), "--special-syms", path))}
    tables = re.findall(r"(?:\t\.(?:\w*byte|\w*word|long|quad)\t(?:\(?\.L.*|0)\n){4,}",
                        assembly.read_text())
    written = {frozenset(labels[name] for name in re.findall(r"\t\(?(\.L\w+)", table))
               for table in tables}

    # The first loop of direct_threaded leads to jumps that no table explains; its last does not.
    depths = {"in_a_loop": [1], "nested": [1], "masked": [], "threaded": [1, 2], "tail_call": [1],
              "direct_threaded": [1]}
    read = set()
    for name, wanted in depths.items():
        (function,), notes = listed(path, name)
        read.update(map(frozenset, function.cases.values()))
        assert [depth for depth, _ in function.loops] == wanted, name
        assert (f"Not seen: the loops of {name}" in notes) == (name == "direct_threaded")
    assert read == written and len(read) == 5


def test_static_functions_of_one_name_keep_their_own_cold_parts(listed, built):
    path = built("x86_64")
    code = objdump(path, "x86_64")
    samples = {at: 1 for at, (symbol, text) in code.items()
               if symbol.startswith("twin") and "<complain>" in text}
    assert all(code[at][0].endswith(".cold") for at in samples)
    functions, _ = listed(path, "twin", samples)
    assert [(function.samples, function.loops) for function in functions] == \
        [(2, [(1, 2)]), (1, [(1, 1)])]


def test_a_function_that_was_only_inlined(listed, built):
    samples = dict.fromkeys(addresses_of(built(), "nested"), 1)
    (function,), notes = listed(built(), "only_inlined", samples)
    assert function.name == "nested" and "only_inlined was inlined into nested" in notes


@pytest.mark.parametrize("typed, symbols", [
    ("add", ["shop::add(int)", "shop::add(char const*, long)"]),
    ("shop::add(int)", ["shop::add(int)"]), ("_ZN4shop3addEi", ["shop::add(int)"]),
    ("add(char const *,long)", ["shop::add(char const*, long)"]),
    ("scale", ["void shop::scale<double>(double)"]),
    ("shop::scale<double>(double)", ["void shop::scale<double>(double)"])])
def test_cxx_names(listed, built, typed, symbols):
    if "/" not in output("cc", "-print-file-name=libiberty.a"):
        pytest.skip("libiberty is not installed")
    functions, _ = listed(built(language="c++"), typed)
    assert [function.symbol for function in functions] == symbols


def test_stripped_and_with_a_debug_file_elsewhere(listed, built, tmp_path):
    path, debug = tmp_path / "bare", tmp_path / "debug"
    debug.mkdir()
    output("strip", "-o", path, built())
    output("objcopy", "--only-keep-debug", built(), debug / "any")
    code = addresses_of(built(), "nested")
    (whole,), _ = listed(built(), "nested", {code[3]: 4})
    (bare,), notes = listed(path, f"bare+{code[0]:#x}", {code[3]: 4})
    assert [one.address for one in bare.instructions] == [one.address for one in whole.instructions]
    assert bare.loops == whole.loops and "Not seen: the source lines" in notes
    assert listed(path, "nested", {code[3]: 4}, binaries=[debug])[0] == [whole]
    assert "no instructions" in listed(debug / "any", "", {code[3]: 4}, status=1)[1]


def test_only_the_build_that_ran_is_read(listed, built, tmp_path):
    samples, ran = {addresses_of(built(), "nested")[0]: 1}, build_id(built())
    path = shutil.copy(built(language="c++"), tmp_path / "rebuilt")
    _, message = listed(path, "", samples, recorded=ran, status=1)
    assert "not the build that was sampled" in message and ran in message
    assert listed(path, "", samples, recorded=ran, binaries=[built().parent])[0][0].name == "nested"
    assert "No such file" in listed(tmp_path / "gone", "", samples, recorded=ran, status=1)[1]
    assert "vDSO" in listed("[vdso]", "", samples, recorded=ran, status=1)[1]
    assert "it has no build id" in listed(built(), "", samples, recorded="")[1]


def test_the_c_library_s_vector_code_agrees_with_objdump(listed):
    """The last part of its code is the string functions for each kind of processor."""
    path = output("cc", "-print-file-name=libc.so.6").strip()
    size, start, offset = (int(field, 16) for field in re.search(
        r"\.text +(\w+) +(\w+) +\w+ +(\w+)", output("objdump", "-h", path)).groups())
    entries = re.findall(r"FDE .* pc=(\w+)\.\.(\w+)", output("readelf", "-wNf", path))
    ranges = [(int(low, 16), int(high, 16)) for low, high in entries
              if start + 0.92 * size < int(low, 16) < start + 0.95 * size]
    truth = objdump(path, platform.machine(), f"--start-address={min(ranges)[0]}",
                    f"--stop-address={max(ranges)[1]}")
    functions, notes = listed(path, samples={low - start + offset: 1 for low, _ in ranges})
    found = {one.address for function in functions for one in function.instructions}
    assert len(found) > 1000 and "Not sure of the instructions" not in notes
    for low, high in ranges:
        assert found.intersection(range(low, high)) == truth.keys() & range(low, high)


def test_without_a_build_id_moved_lines_are_refused(me, listed):
    """The code stays the same size, so only the recorded lines can tell."""
    me.need_perf_event()
    source = "volatile int n;\nint main(void) { while (n < 100000000) n++; }\n"

    def build(text):
        (me.dir / "a.c").write_text(text)
        me.run("cc", "-O2", "-g", "-Wl,--build-id=none", "a.c", "-o", "a")
    build(source)
    me.cst("sample", "-o", "run.cst", "--", "./a")
    result = me.cst("annotate", "main", "run.cst")
    assert "it has no build id" in result.stdout + result.stderr
    build("\n" + source)
    result = me.cst("annotate", "main", "run.cst", status=None)
    assert result.returncode and "not the build that was sampled" in result.stderr
