"""`make test` and `make lint` can fail: the scripts behind them are shown real faults."""
import sys

import pytest

from support import REPO, need_program

PASSING = "def test_a():\n    pass\n"
SUITE = """
#include <criterion/criterion.h>
#include <signal.h>
void *volatile kept;
Test(suite, good) {}
Test(suite, other) { BODY; }
"""


def count_line(me, python_tests, *programs, status):
    (me.dir / "test_it.py").write_text(python_tests)
    return me.run(sys.executable, REPO / "scripts/run_tests.py", "--reports", "reports", "--pytest",
                  "test_it.py", *programs, status=status).stdout.splitlines()[-1]


@pytest.mark.parametrize("body, status, expected", [
    ('cr_skip_test("reason")', 0, "2 passed, 0 failed, 1 skipped"),
    ("cr_assert(0)", 1, "2 passed, 1 failed, 0 skipped"),
    ("raise(SIGKILL)", 1, "2 passed, 1 failed, 0 skipped"),
    ("for (int i = 0; i < 99; i++) kept = malloc(9)", 1, "3 passed, 1 failed, 0 skipped"),
], ids=["skip", "failure", "crash", "leak"])
def test_unit_tests_are_added_up(me, body, status, expected):
    (me.dir / "suite.c").write_text(SUITE.replace("BODY", body))
    me.run(need_program("cc"), "-fsanitize=address", "-o", "suite", "suite.c", "-lcriterion")
    assert count_line(me, PASSING, "./suite", status=status) == expected


@pytest.mark.parametrize("source", ["", "import os\nos._exit(0)\n", "def test_a():\n    1 / 0\n"],
                         ids=["no-test", "no-report", "failure"])
def test_a_broken_pytest_run_fails(me, source):
    assert count_line(me, source, status=1) == "0 passed, 1 failed, 0 skipped"


@pytest.mark.parametrize("directory, header, allowed", [
    ("lib/core", "base/it.h", True),
    ("count", "core/it.h", True),
    ("count", "it.h", True),
    ("lib/base", "core/it.h", False),
    ("lib/base", "../core/it.h", False),
    ("lib/core", "count/it.h", False),
    ("count", "trace/it.h", False),
])
def test_includes_point_only_downward(me, directory, header, allowed):
    (me.dir / "mk").mkdir()
    (me.dir / "mk/build.mk").write_text("LIBRARIES := core base\n")
    for name in ("lib/base", "lib/core", "count", "trace"):
        (me.dir / "tools" / name).mkdir(parents=True)
        (me.dir / "tools" / name / "it.h").touch()
    (me.dir / "tools" / directory / "it.c").write_text(f'#include <stdio.h>\n#include "{header}"\n')
    result = me.run(sys.executable, REPO / "scripts/check_includes.py", status=int(not allowed))
    assert allowed or f"tools/{directory}/it.c:2:" in result.stderr


def function(head, body=""):
    return f"{head}(void)\n{{\n    {body}\n}}\n"


@pytest.mark.parametrize("path, source, complaint", [
    ("tools/lib/core/it.c", function("static int used"), ""),
    ("labs/alone/it.c", function("int used"), ""),
    ("tools/marks/cst.h", function("static inline void cst_mark"), ""),
    ("tools/lib/core/it.c", function("int used"), "is also defined in tools/lib/core/it.c"),
    ("tools/count/it.c", "int total = 1;\n", "total is also defined in tools/count/it.c"),
    ("tools/lib/core/it.c", function("int spare"), "core/it.c:1: no tool, lab or library uses"),
    ("tools/lib/core/it.c", function("struct it *\nspare", "spare();"), "uses spare"),
    ("tools/lib/core/it.h", function("static inline int spare"), "uses spare"),
], ids=["static", "apart", "public", "twice", "variable", "dead", "recursive", "inline"])
def test_library_names_are_defined_once_and_used(me, path, source, complaint):
    files = {
        "mk/build.mk": "LIBRARIES := core base\n",
        "tools/lib/base/it.h": "extern int total;\nint used(void);\nint spare(void);\n",
        "tools/lib/base/it.c": "int total;\n" + function("int used"),
        "tools/count/main.c": '#include "base/it.h"\n'
                              + function("int main", 'used("spare", it->spare); /* spare */'),
        "tests/unit/it.c": function("int main", "spare();"),
        path: source,
    }
    for name, text in files.items():
        (me.dir / name).parent.mkdir(parents=True, exist_ok=True)
        (me.dir / name).write_text(text)
    result = me.run(sys.executable, "-B", REPO / "scripts/check_symbols.py",
                    status=int(bool(complaint)))
    assert complaint in result.stderr
