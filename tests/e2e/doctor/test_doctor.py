"""cst doctor, whose claims are held against what the tools then do."""
import json
from pathlib import Path

import pytest
from support import REPO, need_program, read_json

CONFINEMENTS = ["plain", "no_perf"]


@pytest.fixture(params=CONFINEMENTS)
def prefix(request, program):
    return [program("no_perf")] if request.param == "no_perf" else []


def doctor(user, *prefix):
    return json.loads(user.run(*prefix, user.bin / "cst", "doctor", "--json").stdout)


@pytest.mark.parametrize("tool, options", [
    ("count", ["-e", "task-clock", "-o"]), ("sample", ["-o"]),
    ("trace", ["--stalls", "50ms", "--summary"]), ("triage", ["-o"])])
def test_each_tool_uses_the_source_that_the_doctor_names(user, prefix, tool, options):
    promised = doctor(user, *prefix)["tools"][tool]
    if promised == "none":
        pytest.skip(f"cst {tool} has no source here")
    user.run(*prefix, user.bin / "cst", tool, *options, "out.json", "--", "sleep", "0.05")
    result = read_json(user.dir / "out.json")
    source = (result["events"][0] if tool == "count" else result)["source"]
    assert (source == "perf_event") == (promised == "perf_event"), source


def test_counting_does_what_the_doctor_says(user, prefix):
    checks = doctor(user, *prefix)["checks"]
    for check, event in [("kernel_mode", "page-faults:k"), ("hardware_counters", "cycles:u"),
                         ("tracepoints", "sched:sched_switch")]:
        output = user.dir / f"{check}.json"
        user.run(*prefix, user.bin / "cst", "count", "-e", event, "-o", output,
                 "--", "sleep", "0.01", status=None)
        counted = output.exists() and read_json(output)["events"][0]["value"] is not None
        assert counted == checks[check]["works"], check


def test_probes_do_what_the_doctor_says(user, prefix, program):
    subject = program("getppid")
    result = user.run(*prefix, user.bin / "cst", "count", "-e", f"uprobe:{subject}:main",
                      "--", subject, 1, status=None)
    assert (result.returncode == 0) == doctor(user, *prefix)["checks"]["uprobes"]["works"]


def test_a_seccomp_filter_is_named_and_sudo_is_not_offered(user, program):
    report = doctor(user, program("no_perf"))
    check = report["checks"]["perf_event"]
    assert not check["works"] and "seccomp" in check["cause"]
    assert "--cap-add" in check["fix"] or "outside" in check["fix"]
    assert report["checks"]["cgroups"]["cause"] == "needs perf_event"
    assert report["tools"]["count"] == "fallback"
    if report["checks"]["ptrace_child"]["works"]:
        assert report["labs"]["lab-1"] == report["tools"]["sample"] == "fallback"


def test_the_paranoid_level_is_named_and_the_capability_lifts_it(root, ordinary):
    before = doctor(ordinary)
    if before["host"]["perf_event_paranoid"] != 2 or not before["checks"]["perf_event"]["works"]:
        pytest.skip("needs perf_event at paranoid level 2")
    if not doctor(root)["checks"]["kernel_mode"]["works"]:
        pytest.skip("even root may not watch the kernel here")
    check = before["checks"]["kernel_mode"]
    assert "perf_event_paranoid is 2" in check["cause"] and "`sudo cst" in check["fix"]
    after = doctor(root, need_program("setpriv"), f"--reuid={ordinary.uid}",
                   "--inh-caps=+perfmon", "--ambient-caps=+perfmon")
    assert after["checks"]["kernel_mode"]["works"] and after["checks"]["whole_machine"]["works"]


def test_root_without_capabilities_is_not_told_to_use_sudo(root):
    report = doctor(root, need_program("setpriv"), "--bounding-set=-all", "--inh-caps=-all")
    check = report["checks"]["uprobes"]
    if "CAP_SYS_ADMIN" not in check["cause"]:
        pytest.skip(f"uprobes fail for another reason: {check['cause']}")
    assert ("--cap-add SYS_ADMIN" if report["host"]["container"] else "outside") in check["fix"]


def test_a_low_descriptor_limit_is_found(me):
    check = doctor(me, need_program("prlimit"), "--nofile=20:40")["checks"]["descriptors"]
    assert not check["works"] and check["cause"].startswith("40;") and "ulimit -n" in check["fix"]


def test_the_text_gives_every_cause_fix_and_risk(user, prefix):
    text = user.run(*prefix, user.bin / "cst", "doctor").stdout
    for name, check in doctor(user, *prefix)["checks"].items():
        assert (check["cause"] is None) == check["works"], name
        assert (check["fix"] is None) == (check["risk"] is None), name
        assert all(check[key] in text for key in ("cause", "fix", "risk") if check[key]), name


def test_it_leaves_nothing_behind(user):
    mounts = Path("/proc/self/mounts").read_text().count("tracefs")
    process = user.start_cst("doctor")
    process.wait()
    assert not process.members() and not list(user.dir.iterdir())
    assert Path("/proc/self/mounts").read_text().count("tracefs") == mounts


def test_every_lab_has_a_row_and_every_check_is_documented(me):
    report = doctor(me)
    assert set(report["labs"]) == {f"lab-{int(directory.name[:2])}"
                                   for directory in REPO.glob("labs/[0-9][0-9]-*")}
    manual = (REPO / "docs/start/doctor.md").read_text()
    assert [name for name in report["checks"] if f"`{name}`" not in manual] == []


def test_programs_are_found_as_annotate_finds_them(me):
    (me.dir / "llvm-mca-14").touch(0o755)
    only_here = {"PATH": str(me.dir)}
    assert json.loads(me.cst("doctor", "--json", env=only_here).stdout)["programs"] == \
        {"valgrind": False, "llvm-mca": True}
    text = me.cst("doctor", env=only_here).stdout
    assert "the package valgrind" in text and "the package llvm" not in text


def test_it_takes_no_target(me):
    me.cst("doctor", "--", "true", status=2)


def test_root_of_a_user_namespace_is_sent_outside(me):
    unshare = [need_program("unshare"), "--map-root-user"]
    if me.run(*unshare, "true", status=None).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    report = doctor(me, *unshare)
    check = report["checks"]["whole_machine"]
    if check["works"] or not report["checks"]["perf_event"]["works"]:
        pytest.skip("needs a paranoid level of 1 or 2")
    assert report["host"]["user_namespace"]
    assert "perf_event_paranoid" in check["cause"] and "outside" in check["fix"]
