"""Snapshots, such as the heap in use, are averaged over time and summed over senders."""
import gzip
import json
import threading

import pytest
from support import REPO, read_json, wait_until
from support.fleet import OFFLINE, minutes_ago
from support.pprof_writer import form, pprof

MIB = 1 << 20
HEAP = [("alloc_space", "bytes"), ("inuse_space", "bytes")]
INUSE = "inuse_space_bytes{}"
DAY = 86400


@pytest.fixture
def heaps(me):
    """Three snapshots of one heap: 90, 100 and 140 MiB, of which the last has 30 in `leak`."""
    (me.dir / "heaps").mkdir()
    for index, (cache, leak) in enumerate([(90, 0), (100, 0), (110, 30)]):
        (me.dir / f"heaps/{index}.pb.gz").write_bytes(pprof(
            [(["main", "cache"], (500 * MIB, cache * MIB), {"pool": "a"}),
             (["main", "leak"], (0, leak * MIB), {"pool": "b"})], HEAP))
    return [f"heaps/{index}.pb.gz" for index in range(3)]


def test_report_averages_heap_files(me, heaps):
    def report(*options):
        return read_json(me.cst("report", *heaps, "--json", *options).stdout)

    assert me.cst("report", *heaps, "-o", "-").stdout.endswith(
        f"main;cache {100 * MIB}\nmain;leak {10 * MIB}\n")
    grouped = report("--by", "pool")
    assert grouped["weight"] == grouped["unfiltered"]["weight"] == 110 * MIB
    assert [group["weight"] for group in grouped["groups"]] == [100 * MIB, 10 * MIB]
    assert report("--where", "pool=b")["weight"] == 10 * MIB
    assert report("--where", f"input!={heaps[2]}")["weight"] == 95 * MIB
    assert [group["weight"] for group in report("--by", "input")["groups"]] == [
        140 * MIB, 100 * MIB, 90 * MIB]
    assert report("--metric", "alloc_space")["weight"] == 1500 * MIB


def test_averages_of_small_counts_keep_their_total(me):
    for index in range(3):
        (me.dir / f"{index}.pb.gz").write_bytes(pprof(
            [([f"wait{index}_{stack}"], (1,)) for stack in range(20)], [("goroutine", "count")]))
    printed = me.cst("report", "0.pb.gz", "1.pb.gz", "2.pb.gz", "--json").stdout
    assert read_json(printed)["weight"] == 20


def test_diff_compares_the_levels_of_heap_files(me, heaps):
    total = read_json(me.cst("diff", heaps[1], "heaps", "--json").stdout)["total"]
    assert (total["before"], total["unit"]) == (100 * MIB, "bytes on average")
    assert total["after"] == pytest.approx(110 * MIB)
    assert "no rate" in me.cst("diff", *heaps[:2], "--per", "second", status=2).stderr


def send_heap(server, labels, times, mib=100, seconds=10, service="app"):
    for at in times:
        server.upload({"main;cache": mib * MIB * 3 // 4, "main;buffers": mib * MIB // 4},
                      f"{service}.inuse_space{{{labels}}}", at, seconds)


def levels(answer):
    return {point["weight"] / MIB for point in answer["points"] if point["weight"]}


def send_fleet(server, at):
    """Ten minutes of services that differ in how they report. Gives the average of each, in MiB."""
    def every(step, start=0, end=600):
        return range(at + start, at + end, step)

    send_heap(server, "host=a", every(30), service="hosts")
    send_heap(server, "host=b", every(60, 25), 40, 0, service="hosts")
    send_heap(server, "host=c", every(120), 20, 120, service="hosts")
    send_heap(server, "host=old", every(20, 0, 200), 100, 20, service="deploy")
    send_heap(server, "host=new", every(20, 200), 40, 20, service="deploy")
    send_heap(server, "host=a", every(20), 100, 20, service="scaled")
    send_heap(server, "host=b", every(20, 300), 100, 20, service="scaled")
    for session in "1", "2":
        send_heap(server, f"__session_id__={session}", every(60), 100, 15, service="replicas")
    return {"hosts": 160, "deploy": 60, "scaled": 150, "replicas": 200}


@pytest.mark.parametrize("tiers, width", [("9d,9d,9d", None), ("1s,9d,9d", 300),
                                          ("1s,1s,9d", 3600), ("1s,1s,1s", DAY)])
def test_snapshots_keep_their_average_in_every_tier(serve_on_store, tiers, width):
    server = serve_on_store("--tiers", tiers, "--compact-every", "50ms")
    at = minutes_ago(2 * 24 * 60, multiple_of=DAY) + 7200
    truth = send_fleet(server, at)

    def ask(selector=INUSE, **more):
        return server.query(selector, at - 600, at + 1200, **more)

    def is_compacted():
        filled = [point for point in ask('inuse_space_bytes{service="replicas"}')["points"]
                  if point["uploads"]]
        return all(point["width_ns"] == width * 10**9 for point in filled)

    if width:
        wait_until(is_compacted, "compaction")
    for service, mib in truth.items():
        assert ask(f'inuse_space_bytes{{service="{service}"}}')["weight"] == mib * MIB, service
    whole = sum(truth.values()) * MIB
    answer = ask(by="service")
    assert (answer["weight"], answer["aggregation"]) == (whole, "average")
    assert {group["labels"]["service"]: group["weight"] / MIB
            for group in answer["groups"]} == pytest.approx(truth)
    assert server.folded(INUSE, at - 600, at + 1200) == pytest.approx(
        {"main;cache": whole * 3 / 4, "main;buffers": whole / 4})
    assert levels(ask('inuse_space_bytes{service="hosts"}')) == {160}


def test_any_part_of_a_range_has_all_senders_and_a_gap_is_left_out(serve):
    server, at = serve(), minutes_ago(60)
    send_heap(server, "host=a", range(at, at + 300, 10))
    send_heap(server, "host=b", range(at, at + 300, 60), seconds=0)
    for start, end in (20, 40), (0, 10), (290, 300), (-900, 900):
        answer = server.query(INUSE, at + start, at + end)
        assert (answer["weight"], levels(answer)) == (200 * MIB, {200})
    assert not server.query(INUSE, at + 300, at + 400)["weight"]
    send_heap(server, "host=a", range(at + 900, at + 1200, 10))
    answer = server.query(INUSE, at, at + 1200)
    assert (answer["weight"], levels(answer)) == (150 * MIB, {100, 200})
    assert answer["functions"][0]["self"] == {
        "weight": 150 * MIB * 3 // 4, "share": 0.75, "samples": None, "low": None, "high": None}
    assert not answer["too_few_samples"]


def test_snapshots_in_quick_succession_count_as_one(serve_on_store):
    """Hosts a, a and b send one each, without a length. At 60 a bucket and a day end."""
    server = serve_on_store("--tiers", "9d,9d,9d")
    at = minutes_ago(1, multiple_of=DAY) - DAY - 60
    cases = [(5, 5, 5), (5, 5, 6), (5, 6, 6), (5, 6, 7), (2, 5, 8), (5, 6, 40), (59, 60, 60)]
    for case, times in enumerate(cases):
        for host, time in zip("aab", times):
            send_heap(server, f"host={host}", [at + time], seconds=0, service=f"s{case}")
    sums = {times: server.query(f'inuse_space_bytes{{service="s{case}"}}', at, at + 120)["weight"]
            for case, times in enumerate(cases)}
    assert sums == dict.fromkeys(cases, 200 * MIB)


def test_snapshots_that_come_in_pairs_hold_until_the_next_pair(serve):
    server, at = serve(), minutes_ago(10)
    for offset in 9, 10:
        send_heap(server, "host=a", range(at + offset, at + 240, 60), seconds=0)
    send_heap(server, "host=b", range(at + 9, at + 240, 60), seconds=0)
    answer = server.query(INUSE, at, at + 240)
    assert (answer["weight"], levels(answer)) == (200 * MIB, {200})


def test_a_sender_that_reports_every_2_s_is_gone_2_s_after_its_last(serve):
    server, at = serve(), minutes_ago(10)
    send_heap(server, "host=old", range(at, at + 14, 2), seconds=0)
    send_heap(server, "host=new", range(at + 14, at + 30, 2), seconds=0)
    assert levels(server.query(INUSE, at, at + 60)) == {100}


def test_snapshots_without_times_are_summed_over_senders(serve):
    server, at = serve(), minutes_ago(1)
    for host in "ab":
        server.request("POST", "/ingest", {"name": f"app.goroutines{{host={host}}}"}, b"main 7")
    assert server.query("goroutines_count{}", at, minutes_ago(-1))["weight"] == 14


def test_what_a_snapshot_lacks_counts_as_zero(server):
    at = minutes_ago(10)
    for index in range(4):
        rows = [(["serve"], (8,), {"route": "/a", "thread": "t"})] * (index == 0)
        rows += [(["idle"], (4,))] * (index < 2)
        server.upload(pprof(rows, [("goroutine", "count")]), "app", at + 10 * index,
                      format="pprof", headers={"X-Cst-Dropped": "1"})
    assert server.folded("goroutine_count{}") == {"t;serve": 2, "idle": 2}
    assert server.folded('goroutine_count{route="/a"}') == {"t;serve": 2}
    assert server.folded('goroutine_count{thread="t"}') == {"t;serve": 2}
    assert server.query("goroutine_count{}")["dropped"] == 4


def test_the_sender_can_say_what_is_a_snapshot(server):
    at = minutes_ago(10)
    config = json.dumps({"queued": {"aggregation": "average"}, "taken": {}}).encode()
    for start in at, at + 10, at + 20:
        server.upload("a 5", "pool.exceptions", start, aggregationType="average")
        server.upload("a 5", "shop.exceptions", start, aggregationType="sum")
        server.upload(pprof([(["a"], (7, 9))], HEAP), "go", start, format="pprof",
                      aggregationType="average")
        body, headers = form(sample_type_config=config, profile=pprof(
            [(["a"], (2, 3))], [("queued", "count"), ("taken", "count")]))
        server.upload(body, "jobs", start, headers=headers)
    weights = {'exceptions_count{service="pool"}': 5, 'exceptions_count{service="shop"}': 15,
               "exceptions_count{}": 15, "alloc_space_bytes{}": 21, INUSE: 9, "queued_count{}": 2,
               "taken_count{}": 9}
    assert {selector: server.query(selector)["weight"] for selector in weights} == weights
    assert any("Left out: 1 series" in note for note in server.query("exceptions_count{}")["notes"])
    shown = server.get("/api/labels", query=INUSE).body.decode()
    shown += server.get("/api/query", 400, query="no_such{}").error
    shown += server.get("/api/query", 400, query=INUSE, by="no_such").error
    assert "__" not in shown and server.status()["samples"] == 0


def test_uploads_during_a_query_do_not_raise_the_level(serve):
    server, at, done = serve(), minutes_ago(5), threading.Event()

    def send():
        while not done.wait(0.02):
            send_heap(server, "", [at])

    send_heap(server, "", [at])
    sender = threading.Thread(target=send)
    sender.start()
    try:
        answers = [server.query(INUSE) for _ in range(200)]
    finally:
        done.set()
        sender.join()
    assert {answer["weight"] for answer in answers
            if not any("kept changing" in note for note in answer["notes"])} == {100 * MIB}


def test_reports_exports_and_comparisons_show_levels(me, serve):
    server, at = serve(), minutes_ago(12)
    send_heap(server, "version=1", range(at, at + 100, 10))
    send_heap(server, "version=2", range(at + 100, at + 400, 10), 120)
    expected = {"before": 100 * MIB, "after": 120 * MIB, "unit": "bytes on average"}
    total = server.get("/api/diff", before='inuse_space_bytes{version="1"}',
                       after='inuse_space_bytes{version="2"}').json["total"]
    assert {key: total[key] for key in expected} == expected
    (me.dir / "heap.pb.gz").write_bytes(server.get("/api/profile", query=INUSE).body)
    assert ": 115.0 MiB" in me.cst("report", "heap.pb.gz").stdout
    for source in ["--server", server.url], [server.db]:
        asked = [*source, "--query", INUSE]
        printed = me.cst("report", *asked, "--by", "version", env=OFFLINE).stdout
        assert ": 115.0 MiB" in printed and "90.0 MiB" in printed and "±" not in printed
        total = read_json(me.cst("diff", *asked, "--before", "version=1", "--after", "version=2",
                                 "--json", env=OFFLINE).stdout)["total"]
        assert {key: total[key] for key in expected} == expected


@pytest.mark.parametrize("tiers", ["36500d,36500d,36500d", "1s,36500d,36500d", "1s,1s,1s"])
def test_snapshots_in_a_released_store_are_averaged(me, serve, tiers):
    """For ten minutes from `at`, host a sent 100 MiB every 10 s and host b 40 MiB every 30 s."""
    packed = (REPO / "tests/data/released/v1/gauges.db.gz").read_bytes()
    (me.dir / "fleet.db").write_bytes(gzip.decompress(packed))
    server = serve("--retention", "36500d", "--tiers", tiers, "--compact-every", "50ms")
    at = 1_767_261_600

    def ask():
        return server.query(INUSE, at - 60, at + 660, by="host")

    if tiers.startswith("1s"):
        width = DAY if tiers.endswith("1s") else 300
        wait_until(lambda: all(point["width_ns"] == width * 10**9
                               for point in ask()["points"] if point["uploads"]), "compaction")
    answer = ask()
    assert (answer["weight"], levels(answer)) == (140 * MIB, {140})
    assert [group["weight"] for group in answer["groups"]] == [100 * MIB, 40 * MIB]
