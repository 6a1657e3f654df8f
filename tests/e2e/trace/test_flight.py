"""cst trace --flight: only what surrounds a stall is written."""
from support import read_json, read_jsonl


def test_the_window_before_a_stall_is_written_once(user):
    user.need_perf_event()
    user.cst("trace", "--flight", "100ms", "--stalls", "400ms", "-e", "marks", "-o", "t.jsonl",
             "-o", "t.txt", "-o", "t.json", "--", user.cyclelab, "service", "--quiet",
             "--duration=2", "--stall-every=2s")
    lines = read_jsonl(user.dir / "t.jsonl")
    stalls = [line for line in lines if line["event"] == "stall" and not line["idle"]]
    assert stalls and len(set(map(str, lines))) == len(lines)
    assert any(line["fields"].get("name") == "query_failed" for line in lines)
    ends = [line["time_ns"] + line.get("duration_ns", 0) for line in lines]
    assert ends == sorted(ends)
    for end in ends:
        assert any(-10**8 <= end - stall["time_ns"] <= stall["duration_ns"] + 10**7
                   for stall in stalls)
    assert (user.dir / "t.txt").read_text().count("query_failed") == 1
    events = read_json(user.dir / "t.json")["traceEvents"]
    assert "pool_acquire" in {each["name"] for each in events}


def test_without_a_stall_nothing_is_written(user, program):
    user.need_perf_event()
    result = user.cst("trace", "--flight", "1s", "--stalls", "60s", "-e", "marks", "-o", "t.txt",
                      "-o", "t.json", "--", program("trace_subject"), "marks")
    assert "nothing was written" in result.stderr and not (user.dir / "t.txt").read_text()
    assert all(each["ph"] == "M" for each in read_json(user.dir / "t.json")["traceEvents"])
