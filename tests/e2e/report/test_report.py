"""`cst report` on recordings: its outputs against each other and against the recording tool."""
import json
import sqlite3
from collections import Counter
from contextlib import closing

from support import read_folded, read_json, read_jsonl


def report(user, *args):
    return json.loads(user.cst("report", "--json", *args).stdout)


def record(user, *options):
    user.need_perf_event()
    user.cst("sample", "-e", "cpu-clock", *options, "-o", "run.cst", "-o", "live.folded", "--",
             user.cyclelab, "experiment", "--requests=1500", "--threads=2", "--table=requests.csv",
             "--output=truth.json")


def weights(result):
    return {group["labels"]["experiment"]: group["weight"] for group in result["groups"]}


def test_a_recording_gives_what_the_run_gave(user):
    record(user)
    user.cst("report", "run.cst", "-o", "again.folded")
    assert read_folded(user.dir / "again.folded") == read_folded(user.dir / "live.folded") != {}

    info = report(user, "run.cst", "--info")
    streams = {stream["name"]: stream for stream in info["streams"]}
    with closing(sqlite3.connect(user.dir / "run.cst")) as db:
        assert streams["wait"]["count"] == db.execute("SELECT count(*) FROM waits").fetchone()[0]
    assert streams["cpu"]["weight"] == report(user, "run.cst")["weight"]
    assert info["command"][1] == "experiment" and "worker" in info["labels"]["thread"]
    assert "task-clock" in user.cst("report", "run.cst", "--info").stdout


def test_groups_agree_in_every_format(me):
    record(me)
    ask = ["run.cst", "--requests", "requests.csv", "--by", "experiment"]
    text = me.cst("report", *ask, "-o", "g.json", "-o", "g.folded", "-o", "g.pb.gz", "-o", "g.cst",
                  "-o", "g.svg", "-o", "g.html").stdout
    result = read_json(me.dir / "g.json")
    assert f"Joined: {100 * result['join']['joined']['share']:.1f}%" in text
    assert result["requests"]["count"] == 1500
    assert sum(weights(result).values()) == result["weight"]

    roots = Counter()
    for stack, count in read_folded(me.dir / "g.folded").items():
        roots[stack[0]] += count
    for group in result["groups"]:
        assert roots[f"experiment={group['labels']['experiment'] or '(none)'}"] == group["samples"]
        assert group["low"] < group["share"] < group["high"]
    for name in "g.pb.gz", "g.cst":
        assert weights(report(me, name, "--by", "experiment")) == weights(result)
    for name in "g.svg", "g.html":
        assert "experiment=B" in (me.dir / name).read_text()
    me.cst("report", "run.cst", "--where", "latency_class=slow", "-o", "slow.svg")
    assert "{latency_class=" in (me.dir / "slow.svg").read_text()


def test_waits_and_bytes_keep_their_units(me):
    record(me, "--metric", "memory")
    for metric, unit, per_line in ("wait", "ns", 1000), ("memory", "bytes", 1):
        result = report(me, "run.cst", "--metric", metric, "-o", "m.folded", "-o", "m.cst")
        folded = read_folded(me.dir / "m.folded")
        assert result["weight_unit"] == unit and result["weight"] > 0
        assert abs(sum(folded.values()) * per_line - result["weight"]) < per_line
        me.cst("report", "m.cst", "-o", "again.folded")
        assert read_folded(me.dir / "again.folded") == folded
    allocated = report(me, "run.cst", "--metric", "allocated")["weight"]
    assert result["related_bytes"] == {"allocated": allocated}


def test_a_trace_gives_its_events(me):
    me.need_perf_event()
    me.cst("trace", "--stalls", "20ms", "-o", "t.cst", "-o", "t.jsonl", "--",
           "sh", "-c", "sleep 0.2; sleep 0.05")
    live = read_jsonl(me.dir / "t.jsonl")

    def listed(*options):
        lines = me.cst("report", "t.cst", "--events", "--json", *options).stdout.splitlines()
        return sorted((e["time_ns"], e["tid"]) for e in map(json.loads, lines))

    assert listed() == sorted((e["time_ns"], e["tid"]) for e in live)
    long = sorted((e["time_ns"], e["tid"]) for e in live if e["duration_ns"] > 150e6)
    assert listed("--where", "duration_ms>150") == long != []
    assert report(me, "t.cst", "--where", "duration_ms>150")["weight"] == len(long)
    assert listed("--from", "1h") == []
    assert "The longest:" in me.cst("report", "t.cst").stdout
    wrong = me.cst("report", "t.cst", "--events", "--where", "idel=true", status=2)
    assert "'idle'" in wrong.stderr
