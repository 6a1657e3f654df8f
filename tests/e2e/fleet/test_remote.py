"""`cst report` and `cst diff` on a fleet: through its server, and on its file."""
import json
import random

import pytest

from support import read_folded
from support.fleet import OFFLINE, minutes_ago

STEPS, BURST = 30, range(12, 18)
SAMPLE_NS = 10_000_000


def rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda text: f"{float(text):.7g}")


class Fleet:
    """Two releases of a service. In the second, parse is heavier, and has a burst."""

    def __init__(self, server, source):
        self.server, self.source, self.start = server, source, minutes_ago(12)
        self.samples, chance = {"1": 0, "2": 0}, random.Random(1)
        for step in range(STEPS):
            for version, parse in ("1", 100), ("2", 900 if step in BURST else 200):
                stacks = {"main;parse": parse + chance.randrange(30), "main;write": 400}
                server.upload(stacks, f"edge.cpu{{host=h{version},version={version}}}",
                              self.start + 10 * step)
                self.samples[version] += sum(stacks.values())
        server.upload({"other": 5}, "db.cpu", self.start, headers={"X-Cst-Dropped": "3"})

    def at(self, step):
        return f"@{self.start + 10 * step}"

    def cst(self, tool, *arguments, **options):
        return self.server.user.cst(tool, *self.source, *arguments, env=OFFLINE, **options)

    def json(self, tool, *arguments):
        return json.loads(self.cst(tool, *arguments, "--json").stdout)


@pytest.fixture(params=["server", "file"])
def fleet(request, serve):
    server = serve()
    return Fleet(server, ["--server", server.url] if request.param == "server" else [server.db])


def test_report_says_what_the_server_says(fleet):
    asked = ["--query", 'cpu_nanoseconds{version="2"}', "--from", fleet.at(0), "--to", fleet.at(30)]
    ours = fleet.json("report", *asked)
    theirs = fleet.server.query('{version="2"}', fleet.at(0), fleet.at(30))
    assert ours["samples"] == fleet.samples["2"]
    assert rounded(ours["functions"]) == rounded(theirs["functions"])
    assert set(theirs["notes"]) <= set(ours["notes"])
    [regime] = ours["fleet"]["regimes"]
    assert regime["text"] == theirs["regimes"][0]["text"]
    assert (regime["function"], regime["from_ns"]) == ("parse", (fleet.start + 120) * 10**9)
    assert theirs["regimes"][0]["text"] in " ".join(fleet.cst("report", *asked).stdout.split())
    small = fleet.json("report", "--where", "service=db", "-o", "db.folded")
    assert read_folded(fleet.server.user.dir / "db.folded") == {("other",): 5 * SAMPLE_NS}
    assert (small["fleet"]["dropped"], small["fleet"]["too_few_samples"]) == (3, True)


def test_report_groups_and_writes_every_format(fleet):
    names = ["a.folded", "a.svg", "a.html", "a.pb.gz", "a.cst"]
    result = fleet.json("report", "--query", "service=edge", "--by", "version",
                        *[word for name in names for word in ("-o", name)])
    assert {group["labels"]["version"]: group["samples"]
            for group in result["groups"]} == fleet.samples
    user, total = fleet.server.user, sum(fleet.samples.values())
    assert sum(read_folded(user.dir / "a.folded").values()) == total * SAMPLE_NS
    assert all("parse" in (user.dir / name).read_text() for name in ("a.svg", "a.html"))
    for name in "a.pb.gz", "a.cst":
        again = user.cst("report", name, "--where", "version=1", "--json")
        assert json.loads(again.stdout)["samples"] == fleet.samples["1"]
    empty = fleet.cst("report", "--from", "now-3h", "--to", "now-2h", "--by", "host")
    assert "No samples" in empty.stdout


def test_diff_gives_the_servers_verdict_on_selectors_and_on_ranges(fleet):
    for sides in ({"before": "version=1", "after": "version=2", "from": fleet.at(0),
                   "to": fleet.at(12)},
                  {"query": "version=2", "before_from": fleet.at(0), "before_to": fleet.at(12),
                   "after_from": fleet.at(12), "after_to": fleet.at(18)}):
        options = [f"--{key.replace('_', '-')}={value}" for key, value in sides.items()]
        ours = fleet.json("diff", *options, "-o", "diff.html")
        theirs = fleet.server.request("GET", "/api/diff", sides).json
        assert ours["verdict"] == "different"
        for key in "functions", "total":
            assert rounded(ours[key]) == rounded(theirs[key])
    fleet.cst("diff", *options, "--fail-over", 5, status=1)
    same = fleet.json("diff", "--query", "version=1", "--before-to", fleet.at(15), "--after-from",
                      fleet.at(15))
    assert same["verdict"] == "no-evidence"


def test_mistakes_are_explained(me, serve):
    server = serve(token="a-long-enough-secret-token")
    server.upload({"main": 5}, "edge.cpu")
    (me.dir / "token.json").symlink_to("token")
    (me.dir / "fleet.json").symlink_to("fleet.db")
    asked = ["--server", server.url, "--token-file", "token"]
    assert "main" in me.cst("report", *asked, env=OFFLINE).stdout
    for arguments, status, words in [
        (["report", *asked[:2]], 125, "--token-file"),
        (["report", *asked, "--query", "service=egde"], 2, "edge"),
        (["report", *asked, "--from", "5s"], 2, "now-1h"),
        (["report", *asked, "--requests", "token"], 2, "for files"),
        (["report", *asked, "service=edge"], 2, "--query"),
        (["report", "--server", server.url + "/no", *asked[2:]], 125, "cst serve"),
        (["report", "token", "fleet.db"], 2, "by itself"),
        (["report", "fleet.db", "-o", "fleet.json"], 2, "is an input"),
        (["report", *asked, "-o", "token.json"], 2, "is an input"),
        (["diff", *asked], 2, "--before"),
        (["diff", *asked, "--before-to", "now-1h"], 125, "nothing to compare"),
    ]:
        assert words in me.cst(*arguments, status=status, env=OFFLINE).stderr, arguments
    server.stop()
    assert "no answer from" in me.cst("report", *asked, status=125, env=OFFLINE).stderr


def test_two_ranges_of_a_recording_are_compared_too(me):
    me.cst("sample", "-o", "run.cst", "-d", "400ms", "--", "sh", "-c", "while :; do :; done")
    whole = json.loads(me.cst("report", "run.cst", "--json").stdout)["samples"]
    parts = json.loads(me.cst("diff", "run.cst", "--before-from", "0s", "--after-to", "1h",
                              "--json").stdout)
    assert parts["before"]["samples"] == parts["after"]["samples"] == whole
    late = me.cst("diff", "run.cst", "--after-from", "1h", status=125)
    assert "nothing to compare" in late.stderr
