"""Files that a released cst wrote still open, and give the answers that it gave.

tests/data/released/v1 holds them as they were written; they are never made anew. answers.json maps
the arguments of `cst report` to what that release printed, without its notes.
"""
import gzip
import shutil
from contextlib import closing

import pytest

from support import REPO, read_json
from support.agents import run_agent
from support.fleet import OFFLINE, minutes_ago
from support.formats import without_header
from support.shipping import Mock

RELEASED = REPO / "tests/data/released/v1"
ANSWERS = read_json(gzip.decompress((RELEASED / "answers.json.gz").read_bytes()).decode())
FLEET_HOUR = {"start": "2026-12-30T07:00:00Z", "end": "2026-12-30T08:00:00Z"}
FLEET_ANSWER = next(answer["json"] for asked, answer in ANSWERS.items() if "fleet.db" in asked)


@pytest.fixture(autouse=True)
def released_files(me):
    for packed in RELEASED.glob("*.gz"):
        (me.dir / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    shutil.copy(RELEASED / "requests.csv", me.dir)
    shutil.copytree(RELEASED / "spool", me.dir / "spool")
    (me.dir / "spool").chmod(0o700)


def assert_holds(new, old, where="answer"):
    """`new` has all that `old` has. It may have more fields."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where} has lost {key}"
            assert_holds(new[key], value, f"{where}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for index, pair in enumerate(zip(new, old)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), where


@pytest.mark.parametrize("asked", ANSWERS)
def test_report_gives_the_released_answer(me, asked):
    def report(*output):
        return me.cst("report", *asked.split(), *output, env=OFFLINE).stdout

    assert_holds(read_json(report("--json")), ANSWERS[asked]["json"])
    if "folded" in ANSWERS[asked]:
        assert without_header(report("-o", "-")) == ANSWERS[asked]["folded"]


def test_a_server_adds_to_a_released_database(serve):
    server = serve("--retention", "36500d")
    now = minutes_ago(0)
    server.upload({"main;parse": 3}, "shop.cpu", now)
    old = server.query('{region="eu"}', **FLEET_HOUR)
    assert (old["samples"], old["weight"]) == (FLEET_ANSWER["samples"], FLEET_ANSWER["weight"])
    assert server.query('{service="shop"}', now, now + 10)["samples"] == 3


def test_an_agent_sends_what_a_released_one_left_in_its_spool(me):
    left = sorted((RELEASED / "spool").glob("v1-0*"))
    with closing(Mock()) as mock:
        totals, _ = run_agent(me, "--server", mock.url, "--spool", "spool", "--", "sleep", "0.2")
    assert len(mock.tries) >= len(left) > 0
    samples = 0
    for file, sent in zip(left, mock.tries):
        _, _, key, _, _, count, _ = file.name.split("-")
        samples += int(count)
        assert (sent.key, sent.query["name"]) == (key, "python3.cpu{host=shop-1}")
        assert gzip.decompress(sent.body) and sent.body in file.read_bytes()
    assert (totals["earlier"], totals["dropped"], totals["waiting"]) == (samples, 0, 0)
