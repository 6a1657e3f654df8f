"""What the clients of the push call send, as their sources have it: labels, types and times."""
import gzip

import pytest
from support.fleet import minutes_ago
from support.pprof_writer import number, pprof, push_request

NS = 10**9


def send(server, labels, types, values, time_s, duration_s=0):
    """As Rust's client does, which those of Python and Ruby share: one gzip, around the request."""
    profile = (pprof([(["main"], values)], types, pack=False) + number(9, time_s * NS) +
               number(10, duration_s * NS))
    server.request("POST", "/push.v1.PusherService/Push",
                   body=gzip.compress(push_request(({"service_name": "shop", **labels}, profile))),
                   headers={"Content-Type": "application/proto", "Content-Encoding": "gzip"})


def send_one_cpu(server, start, end, interval):
    """As Alloy's eBPF profiler does: with the time of the end, and no duration."""
    for time_s in range(start, end, interval):
        send(server, {"__name__": "process_cpu"}, [("cpu", "nanoseconds")], (interval * NS,),
             time_s)


def cpus(answer):
    return [point["weight"] / point["width_ns"] for point in answer["points"]]


@pytest.mark.parametrize("interval, step", [(15, 60), (60, 300)])
def test_profiles_without_a_duration_chart_as_one_cpu_at_any_interval(server, interval, step):
    at = minutes_ago(30, multiple_of=300)
    send_one_cpu(server, at + 7, at + 600, interval)
    answer = server.query(None, at, at + 600)
    assert (answer["weight"], cpus(answer)) == (600 * NS, [1] * (600 // step))
    assert server.query(None, at, at + 10)["weight"] == interval * NS
    # A step that the range cuts short would have one upload in 10 s.
    assert cpus(server.query(None, at + 60, at + 310)) == pytest.approx(
        [1] * (240 // step or 1), rel=0.25)
    total = server.get("/api/diff", before_from=f"@{at}", before_to=f"@{at + 120}",
                       after_from=f"@{at + 120}", after_to=f"@{at + 600}").json["total"]
    assert total["before"] == total["after"] == NS
    notes = " ".join(answer["notes"])
    assert "state no length" in notes and "gap" not in notes and "fell" not in notes


def test_a_small_sender_without_durations_leaves_the_others_their_steps(serve):
    server, at = serve(), minutes_ago(30, multiple_of=300)
    send_one_cpu(server, at, at + 300, 60)
    server.upload({"main": 100 * 100 * 290}, "large.cpu", at, 290)
    assert len(cpus(server.query(None, at, at + 290))) == 29


def test_allocations_that_are_differences_count_without_a_delta_label(serve):
    server, at = serve(), minutes_ago(10)
    dotnet = {"__name__": "memory", "otel.scope.name": "com.grafana.pyroscope/dotnet"}
    send(server, dotnet, [("alloc_samples", "count"), ("alloc_size", "bytes")], (2, 640), at, 10)
    scraped = {"__name__": "memory", "otel.scope.name": "com.grafana.alloy/pyroscope.scrape"}
    send(server, scraped, [("alloc_space", "bytes"), ("inuse_space", "bytes")], (500, 70), at)
    send(server, {"__name__": "godeltaprof_block"}, [("contentions", "count")], (3,), at)
    weights = {"alloc_samples_count": 2, "alloc_size_bytes": 640, "alloc_space_bytes": 500,
               "inuse_space_bytes": 70, "block_count": 3}
    assert {metric: server.query(metric + "{}")["weight"] for metric in weights} == weights
    assert "left out" not in server.stop().stderr
