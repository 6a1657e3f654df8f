"""cst trace -o x.json: the format's rules, and the same facts as the JSON lines."""
import json
from collections import defaultdict
from decimal import Decimal

from support import read_jsonl


def document(user):
    return json.loads((user.dir / "t.json").read_text(), parse_float=Decimal)


def trace(user, *arguments):
    user.need_perf_event()
    user.cst("trace", "-o", "t.json", "-o", "t.jsonl", *arguments)
    events = document(user)["traceEvents"]
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[event["tid"]].append(event)
    assert set(tracks) <= {event["tid"] for event in events if event["name"] == "thread_name"}
    for slices in tracks.values():
        ends = []
        for each in sorted(slices, key=lambda each: (each["ts"], -each["dur"])):
            ends = [end for end in ends if end > each["ts"]]
            assert not ends or each["ts"] + each["dur"] <= ends[-1], each
            ends.append(each["ts"] + each["dur"])
    return events, tracks, read_jsonl(user.dir / "t.jsonl")


def test_spans_are_exact_and_names_stay_text(user, program):
    events, _, lines = trace(user, "-e", "marks", "--", program("trace_subject"), "marks")
    start_ns = document(user)["metadata"]["start_ns"]
    assert [(event["name"], start_ns + event["ts"] * 1000, event["dur"] * 1000)
            for event in events if event.get("cat") == "spans"] == [
        (name, line["time_ns"] - line["fields"]["duration_ns"], line["fields"]["duration_ns"])
        for name, line in zip(['in"ner\n', "outer"], lines[4:6])]
    assert {"\033[2J", f"request {2**64 - 1}"} <= {event["name"] for event in events}


def test_lock_waits_have_stacks_and_with_root_arrows(user, program):
    events, tracks, _ = trace(user, "--", program("waiters"), "mutex")
    waits = [event for event in events if event["name"] == "blocked: lock"]
    assert len(waits) == 3 and all("take_lock" in wait["args"]["stack"] for wait in waits)
    arrow_ends = [event for event in events if event["ph"] in "sf"]
    for end in arrow_ends:
        assert any(each["ts"] < end["ts"] < each["ts"] + each["dur"] for each in tracks[end["tid"]])
    if user.is_root and user.has_tracepoints():
        assert sum(end["ph"] == "f" and end["tid"] == waits[0]["tid"] for end in arrow_ends) >= 3
