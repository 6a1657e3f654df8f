"""Return probes see a function end, and never get in the way of an exception or a coroutine."""
import platform
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import REPO, need_program, read_json, read_jsonl

KEYS = range(10)


@pytest.fixture
def root(root):
    if not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("this kernel has no uprobes")
    root.need_tracepoints()
    return root


def calls(user, function, *command):
    """The command's output, each call's (argument, result, whether it was timed), and the notes."""
    done = user.cst("trace", "--func", function, "-o", "t.jsonl", "--summary", "s.json", "--",
                    *command)
    fields = [line["fields"] for line in read_jsonl(user.dir / "t.jsonl")]
    return (done.stdout,
            [(call["args"]["arg0"], call["retval"], call["duration_ns"] is not None)
             for call in fields],
            " ".join(read_json(user.dir / "s.json")["notes"]))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("function, results", [
    ("rescue", [-1 if key % 2 else key * 10 + 1 for key in KEYS]),
    ("choose", [5, 6, 7, 8, 9, 5, 6, 7, 8, 9]),
])
def test_every_return_has_its_result(root, program, level, function, results):
    output, seen, notes = calls(root, function, program("probe_exits", level))
    assert output == "caught 20\n" and "missing" not in notes
    assert seen == [(key, results[key], True) for key in KEYS]


def test_an_exception_passes_through(root, program):
    output, seen, _ = calls(root, "lookup", program("probe_exits"))
    assert output == "caught 20\n"
    assert sorted(seen) == [(key, None, False) if key % 2 else (key, key * 10, True)
                            for key in KEYS for _ in range(5)]


@pytest.mark.parametrize("tool", [["count"], ["sample", "-c", 1], ["trace"]])
def test_no_tools_return_probe_stops_an_exception(root, program, tool):
    path = program("probe_exits")
    events = [f"uretprobe:{path}:{name}" for name in ("lookup", "forward", "dispatch")]
    for event in events:
        assert root.cst(*tool, "-e", event, "--", path).stdout == "caught 20\n"


def test_a_function_that_begins_with_its_return_is_paired(root, program):
    _, seen, _ = calls(root, "nothing", program("probe_exits"))
    assert [(key, timed) for key, _, timed in seen] == [(key, True) for key in KEYS]


def test_a_tail_call_has_its_callees_result_and_no_other(root, program):
    """After each exception, main calls the callee itself, at the same depth of the stack."""
    path = program("probe_exits")
    expected = [(key, None, False) if key % 2 else (key, key * 10, True) for key in KEYS]
    output, seen, notes = calls(root, "forward_twice", path)
    assert output == "caught 20\n" and "tail call" not in notes
    assert seen == expected


@pytest.mark.parametrize("names", [("forward_twice", "forward", "lookup"),
                                   ("lookup", "forward", "forward_twice")])
def test_a_chain_of_tail_calls_returns_at_once(root, program, names):
    root.cst("trace", *(f"--func={name}" for name in names), "-o", "t.jsonl", "--",
             program("probe_exits"))
    seen = Counter((call["name"], call["args"]["arg0"], call["retval"])
                   for call in (line["fields"] for line in read_jsonl(root.dir / "t.jsonl")))
    assert seen == {(name, key, None if key % 2 else key * 10): times for key in KEYS
                    for name, times in (("forward_twice", 1), ("forward", 2), ("lookup", 5))}


def test_a_tail_call_out_of_the_file_has_no_result(root, program):
    output, seen, notes = calls(root, "leave_file", program("probe_exits"))
    assert output == "caught 20\n" and "tail call" in notes
    assert seen == [(key, None, False) for key in KEYS]


def test_returns_that_cannot_be_found_are_not_counted_as_none(root, program):
    path = program("probe_exits")
    root.cst("count", "-e", f"uretprobe:{path}:dispatch", "-o", "c.json", "--", path)
    result = read_json(root.dir / "c.json")
    assert result["events"][0]["value"] is None
    assert "returns of dispatch may be missing" in " ".join(result["notes"])


def test_a_tail_call_in_plain_c_has_its_result(root, program):
    _, seen, notes = calls(root, "relay", program("probe_tail"))
    assert seen == [(1, 3, True), (2, 6, True)] and "tail call" not in notes


@pytest.mark.parametrize("function", ["relay", "triple"])
def test_coroutines_return_where_they_should(root, program, function):
    done = root.cst("trace", "--func", function, "--", program("probe_tail", "-DCOROUTINES"))
    assert done.stdout == "first 3\nsecond 6\n"


def test_an_offset_inside_an_instruction_is_refused(me, program):
    path = program("probe_exits")
    listing = me.run(need_program("objdump"), "-dF", "--disassemble=dispatch", path).stdout
    start = int(re.search(r"<dispatch> \(File Offset: (0x\w+)\):", listing)[1], 16)
    result = me.cst("count", "-e", f"uprobe:{path}:{start + 1:#x}", "--", "true", status=2)
    assert "in the middle of an instruction of dispatch" in result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86's instructions vary in size")
def test_the_c_library_decodes_as_objdump_has_it(me, program):
    maps = Path("/proc/self/maps").read_text().split()
    library = next(word for word in maps if word.endswith("/libc.so.6"))
    listing = me.run(need_program("objdump"), "-dw", "-j", ".text", library).stdout
    rows = [row for row in re.findall(r"^ *(\w+):\t([0-9a-f ]+?) *\t(.*)$", listing, re.MULTILINE)
            if not row[1].startswith("9b ")]  # objdump joins fwait to what follows
    decoder = program("probe_sizes", REPO / "tools/lib/core/uprobes/code.c")
    decoded = subprocess.run([decoder], input="".join(row[1] + "\n" for row in rows), text=True,
                             capture_output=True, check=True).stdout.splitlines()
    assert len(decoded) == len(rows) > 100000
    for (address, code, text), line in zip(rows, decoded):
        size, flow, distance = line.split()
        jump = re.match(r"(?:bnd )?(j\w+|loop\w*) +([0-9a-f]+) ", text)
        assert int(size) == len(code.split()), text
        assert (flow == "return") == bool(re.match(r"(repz |bnd )?ret", text)), text
        if jump:
            assert flow == ("jump" if jump[1] == "jmp" else "branch"), text
            assert int(address, 16) + int(distance) == int(jump[2], 16), text
