"""The fixtures of tests/e2e, tests/acceptance and tests/bench. Run `make` first.

    from support import read_json

    def test_every_call_is_counted(user, program):
        user.need_tracepoints()
        user.cst("count", "-e", "syscalls:sys_enter_getppid", "-o", "out.json",
                 "--", program("getppid"), 1000)
        assert read_json(user.dir / "out.json")["events"][0]["value"] == 1000

Who runs the command. Each of these fixtures is a User:
    user        the test runs twice, as root and as an ordinary user
    root        root only; skipped when the tests are not run as root
    ordinary    an ordinary user only
    me          whoever runs the tests

A User has:
    .cst(*args), .run(*argv)    run to the end, and give a Result with .returncode, .stdout,
                                .stderr and .elapsed_s. The test fails unless the exit status is
                                `status=` (0; None for any) within `timeout=` (60) seconds
    .start_cst(*args), .start(*argv)    run in the background, and give a Process
                                All four take input=, cwd=, env= (added; None removes a variable)
                                and Popen's options. Arguments may be paths and numbers
    .dir                        an empty, writable directory, in which commands start. Use it rather
                                than tmp_path, which the ordinary user cannot enter
    .bin, .cyclelab, .tree      readable copies of bin/, of the workload, and of the checkout's
                                bin, labs, scripts and tools/marks
    .is_root, .uid, .has_pmu(), .has_tracepoints()
    .need_perf_event(), .need_tracepoints(), .need_pmu()    skip, with the kernel's reason

A Process has .pid, .stdout and .stderr (so far), .wait(status=0), .wait_for_output(text),
.wait_for_threads(n), .wait_until_asleep_in(call), .send_signal(n), .press_ctrl_c(), .running(),
.members() and .popen. It has a session of its own, so `nice` may not weigh against any other
Process (autogroup). When the test ends, it and its descendants are killed.

Other fixtures:
    program(name, *flags)       the path of tests/programs/NAME.c or .cc, compiled once a session
                                with -O2 -g -fno-omit-frame-pointer -pthread -Itools/marks, then
                                the flags, which win
    cgroup                      an empty cgroup, as a directory; skipped unless run as root
    figure(what, value)         a measured figure, shown at the end of the run
    page                        a Chromium (support/browser.py); a script's error fails the test
    server, serve, serve_on_store    `cst serve`: see support/fleet.py
    clickhouse                  two real shards (support/clickhouse.py)
    bench                       see support/bench.py

From `support`: read_json, read_jsonl, read_folded, share_of, standard_error, wait_until,
need_program(name), need_shared(path) and REPO. Hypothesis draws the same examples in every run.
"""
import os
import sys
from contextlib import closing
from pathlib import Path

import hypothesis
import pytest

# Ubuntu 22.04's pytest has no `pythonpath` setting.
TESTS = os.path.dirname(__file__)
sys.path[:0] = [TESTS, os.path.join(os.path.dirname(TESTS), "labs")]

from support import wait_until  # noqa: E402
from support.bench import Bench, print_table  # noqa: E402
from support.browser import start_browser  # noqa: E402
from support.clickhouse import clickhouse  # noqa: E402, F401
from support.outputs import small_recording  # noqa: E402, F401
from support.fleet import Server  # noqa: E402
from support.stage import Stage  # noqa: E402
from support.user import NOBODY, User  # noqa: E402

hypothesis.settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow,
                           hypothesis.HealthCheck.function_scoped_fixture])
hypothesis.settings.load_profile("repeatable")


# On a busy machine, triage rightly finds that programs wait for a CPU, and races get closer.
# Tests that run out of locked memory share the ordinary user's allowance with any neighbour.
# An entry of these lists is the beginning of a test's name. Each one here adds to the run's length.
ALONE = ("agent/test_agent.py::test_windows", "recorder/test_marks.py::test_many_live_threads",
         "recorder/test_marks.py::test_rings", "recorder/test_targets",
         "sample/test_fallback_sample.py::test_a_thread_that_has_been_woken",
         "trace/test_stalls.py::test_a_spent_cpu_quota", "trace/test_stalls.py::test_debug_sleep",
         "triage/")

# The longest files start first, so that no worker is left with one at the end.
LONGEST = ("project/test_chapters", "project/test_guest", "recorder/test_conformance",
           "sample/test_fallback_sample", "trace/test_stalls")

# What only `make test-all` runs: tests that need a browser, an emulator, a database server or
# another toolchain, and those that play whole labs or build the project again.
EXTRA = ("annotate/test_afdo", "annotate/test_simulation", "annotate/test_why",
         "fleet/test_clickhouse", "fleet/test_symbolization", "instructors/test_instructors",
         "labs/test_drill_generator", "labs/test_lab1.", "profile/test_pprof",
         "project/test_chapters", "project/test_fuzzers", "project/test_guest",
         "sample/test_real_programs", "scripts/test_checkout", "scripts/test_install",
         "stacks/test_names", "stacks/test_node", "stacks/test_goroutines",
         "triage/test_triage.")
EXTRA_FIXTURES = {"browser", "clickhouse"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def name_of(item):
        return item.nodeid.removeprefix("tests/e2e/")

    items.sort(key=lambda item: not name_of(item).startswith(LONGEST))
    for item in items:
        name = name_of(item)
        if name.startswith(ALONE) or "memlock" in name.partition("[")[2]:
            item.add_marker("alone")
        if (name.startswith(EXTRA) or EXTRA_FIXTURES & {*item.fixturenames}
                or "clickhouse" in name.partition("[")[2]):
            item.add_marker("extra")


@pytest.fixture(scope="session")
def stage():
    with closing(Stage()) as opened:
        yield opened


@pytest.fixture(scope="session")
def program(stage):
    return stage.program


@pytest.fixture
def me(stage):
    with closing(User(stage, os.geteuid())) as opened:
        yield opened


@pytest.fixture
def root(me):
    return me if me.is_root else pytest.skip("the tests are not being run as root")


@pytest.fixture
def ordinary(stage):
    with closing(User(stage, os.geteuid() or NOBODY)) as opened:
        yield opened


@pytest.fixture(params=["root", "ordinary"])
def user(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def cgroup(root):
    """An empty cgroup of the test's own, as a directory."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    top = next((mount[1] for mount in mounts if mount[2] == "cgroup2"), None)
    if not top or not os.access(top, os.W_OK):
        pytest.skip("no writable cgroup2 hierarchy")
    group = Path(top) / f"cst-test-{os.getpid()}"
    group.mkdir()
    yield group
    for pid in (group / "cgroup.procs").read_text().split():
        os.kill(int(pid), 9)
    wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text(), "an empty group")
    group.rmdir()


@pytest.fixture
def serve(me):
    return lambda *options, **how: Server(me, *options, **how)


@pytest.fixture(params=["sqlite", "clickhouse"])
def serve_on_store(request, serve):
    store = []
    if request.param == "clickhouse":
        store = ["--clickhouse", ",".join(request.getfixturevalue("clickhouse").new_urls())]
    return lambda *options, **how: serve(*store, *options, **how)


@pytest.fixture
def server(serve_on_store):
    return serve_on_store()


@pytest.fixture
def figure(record_property):
    return lambda what, value: record_property("figure", f"{what}: {value}")


@pytest.fixture
def bench(record_property):
    return Bench(lambda row: record_property("bench", row))


def pytest_terminal_summary(terminalreporter):
    def recorded(kind):
        return [(report.head_line, value)
                for outcome in ("passed", "failed")
                for report in terminalreporter.getreports(outcome) if report.when == "call"
                for name, value in report.user_properties if name == kind]

    if figures := recorded("figure"):
        terminalreporter.section("figures")
        for test, line in figures:
            terminalreporter.line(f"{line}  ({test})")
    if rows := recorded("bench"):
        terminalreporter.section("benchmarks")
        print_table([row for _, row in rows], terminalreporter.line)


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


@pytest.fixture
def page(browser):
    yield browser
    assert browser.errors() == []
