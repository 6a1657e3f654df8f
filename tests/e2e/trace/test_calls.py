"""cst trace: filters, stacks, paired calls and histograms."""
import pytest

from support import read_json, read_jsonl


@pytest.fixture
def subject(program):
    return program("paired_calls", "-O0")


@pytest.fixture
def tracer(me):
    me.need_tracepoints()
    return me


def trace(user, *args):
    user.cst("trace", "-o", "t.jsonl", "-o", "t.txt", "--summary", "s.json", *args)
    return read_jsonl(user.dir / "t.jsonl")


def named(lines, name):
    return [line for line in lines if line["fields"]["name"] == name]


@pytest.mark.parametrize("option",
                         ["--syscalls", "--syscalls=chdir,clone*,exec*,exit_group,*sleep"])
def test_each_system_call_is_one_entry(tracer, subject, option):
    lines = trace(tracer, option, "--", subject)
    [chdir], [sleep] = named(lines, "chdir"), named(lines, "clock_nanosleep")
    assert (chdir["fields"]["ret"], chdir["fields"]["errno"]) == (-2, "ENOENT")
    assert "filename" in chdir["fields"]["args"]
    assert sleep["duration_ns"] == sleep["fields"]["duration_ns"] >= 30e6
    assert [line["duration_ns"] for line in named(lines, "exit_group")] == [None, None]
    assert all(line["fields"]["ret"] != 0 for line in named(lines, "clone"))
    assert named(lines, "execve")[-1]["duration_ns"] > 0
    assert ") = -2 (ENOENT) after " in (tracer.dir / "t.txt").read_text()


def test_an_exit_line_has_the_time_since_its_entry(tracer, subject):
    enter, leave = trace(tracer, "-e", "sys_*_clock_nanosleep", "--", subject)
    assert leave["duration_ns"] == leave["time_ns"] - enter["time_ns"]
    assert leave["fields"]["duration_ns"] == leave["duration_ns"] and "duration_ns" not in enter


def test_functions_pair_through_recursion_and_longjmp(tracer, subject):
    lines = trace(tracer, "--func", "descend", "-g", "--", subject)
    assert [(line["fields"]["args"]["arg0"], line["fields"]["retval"], line["fields"]["depth"])
            for line in lines] == [(0, None, 1), (1, None, 0),
                                   (0, 10, 3), (1, 20, 2), (2, 30, 1), (3, 40, 0)]
    assert lines[-1]["stack"][-2:] == ["main", "descend"]


def test_a_filter_finds_the_slow_call_and_its_caller(tracer, subject):
    [line] = trace(tracer, "--syscalls", "--filter", 'duration_ns >= 30ms && name ~ "*sleep"',
                   "-g", "--", subject)
    assert "nap" in line["stack"]


@pytest.mark.parametrize("expression, in_kernel", [
    ("fd == 1 && !(count < 7 || count & 8)", True), ("fd == 1 && count == 7 && tid > 0", False)])
def test_a_filter_binds_to_the_events_before_it(tracer, expression, in_kernel):
    lines = trace(tracer, "-e", "sys_enter_write", "--filter", expression, "-e", "sys_enter_chdir",
                  "--", "/bin/sh", "-c", "echo a; echo 123456; echo 12345678; cd /")
    assert [line["fields"].get("count") for line in lines] == [7, None]
    notes = " ".join(read_json(tracer.dir / "s.json")["notes"])
    assert ("Left out by the filter" not in notes) == in_kernel


def test_the_kernel_follows_a_path_for_a_filter(tracer, subject):
    assert len(trace(tracer, "-e", "sys_enter_chdir,sys_enter_openat", "--filter",
                     'filename ~ "/no/such/*"', "--", subject)) == 1


@pytest.mark.parametrize("expression, message", [
    ("nme == x", "Did you mean 'name'?"), ("name = x", "position 6"), ("(depth > 1", "bracket"),
    ("depth == deep", "is a number"), ("name > 3", "is a string"), ("", "position 1"),
    ("!" * 5000, "too long")], ids=range(7))
def test_a_bad_filter_is_refused_before_anything_runs(user, expression, message):
    result = user.cst("trace", "-e", "cst:span", "--filter", expression, "--", "touch", "ran",
                      status=2)
    assert message in result.stderr and not (user.dir / "ran").exists()


def test_stalls_are_filtered_without_privilege(user, subject):
    user.need_perf_event()
    for expression, count in ("wait == timer", 1), ("wait == timer && duration_ns > 1h", 0):
        assert len(trace(user, "--stalls", "200ms", "--filter", expression,
                         "--", "sleep", 0.5)) == count


def test_page_faults_have_stacks(user, subject):
    user.need_perf_event()
    lines = trace(user, "-e", "page-faults", "-g", "--", "/bin/true")
    assert lines and all(line["stack"] for line in lines)
    assert any(len(line["stack"]) > 2 for line in lines)


def test_a_histogram_agrees_with_the_lines(tracer, program):
    lines = trace(tracer, "--syscalls=getppid", "--hist", "--", program("getppid"), 5000)
    durations = sorted(line["duration_ns"] for line in lines)
    [histogram] = read_json(tracer.dir / "s.json")["histograms"]
    assert (histogram["count"], histogram["max_ns"]) == (5000, durations[-1])
    assert histogram["median_ns"] == pytest.approx(durations[2499], rel=0.016)
    assert histogram["p99_ns"] == pytest.approx(durations[4949], rel=0.016)
    for bucket in histogram["buckets"]:
        assert bucket["count"] == sum(bucket["from_ns"] <= d < bucket["below_ns"]
                                      for d in durations)


def test_a_histogram_replaces_the_lines(tracer, program):
    shown = tracer.cst("trace", "--syscalls=getppid", "--hist", "--", program("getppid"), 50).stderr
    assert "syscall getppid: 50 timed" in shown and "getppid(" not in shown
