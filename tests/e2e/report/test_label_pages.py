"""The page's filter by label, in a real browser, on profiles whose every figure is known."""
import os
from xml.etree import ElementTree

import pytest

from support import wait_until
from support.pages import labelled_pprof, table_rows
from support.user import User

ODD = "</script><b id=x>a&b=\"c\""
ROWS = [("main;parse", 300, {"arm": "A", "slice": "web"}),
        ("main;render", 100, {"arm": "A", "slice": "app"}),
        ("main;parse", 100, {"arm": "B", "slice": "web"}),
        ("main;rank", 350, {"arm": "B", "slice": "app"}),
        ("main;rank", 50, {"arm": "B", "slice": ODD, ODD: "1"}),
        ("main;collect", 100, {})]


def report(user, rows, **kinds):
    (user.dir / "in.pb.gz").write_bytes(labelled_pprof(rows, **kinds))
    user.cst("report", "in.pb.gz", "-o", "p.html", "-o", "p.svg")
    return user.dir / "p.html"


@pytest.fixture(scope="module")
def labelled(stage):
    user = User(stage, os.geteuid())
    yield report(user, ROWS)
    user.close()


def value(page, key, text):
    return page.js("""[...document.querySelectorAll('.cst-value')].find(each =>
        each.closest('[role=group]').ariaLabel === arguments[0] &&
        each.firstChild.textContent === arguments[1])""", key, text)


def own_samples(page):
    return {row[3]: int(row[2]) for row in table_rows(page, ".cst-table:not(.cst-breakdown)")
            if row[2] != "0"}


def test_values_of_a_key_add_and_keys_narrow(page, labelled):
    page.open(labelled)
    assert "50.0%" in value(page, "arm", "B").text
    value(page, "arm", "B").click()
    assert own_samples(page) == {"rank": 400, "parse": 100}
    assert "40.0%" in value(page, "arm", "A").text
    assert "70.0%" in value(page, "slice", "app").text
    value(page, "arm", "none").click()
    assert own_samples(page) == {"rank": 400, "parse": 100, "collect": 100}
    value(page, "slice", "web").click()
    assert own_samples(page) == {"parse": 100}
    page.press("ESCAPE")
    assert page.text(".cst-status b") == "1,000 samples"


def test_intervals_follow_the_selection(page, labelled):
    """Wilson's intervals of 400 in 1,000 and of 300 in 400."""
    for fragment, share in (("", "40.0%± 3.1"), ("#label.arm=A", "75.0%± 4.5")):
        page.open(labelled, fragment)
        assert {row[3]: row[0] for row in table_rows(page, ".cst-table")}["parse"] == share


def test_a_breakdown_gives_each_values_share_of_a_search(page, labelled):
    page.open(labelled, "#by=arm")
    assert [(row[0], row[1][:5], row[3], row[5]) for row in table_rows(page, ".cst-breakdown")] == [
        ("B", "50.0%", "500", "rank"), ("A", "40.0%", "400", "parse"),
        ("none", "10.0%", "100", "collect")]
    page.press("/", "parse")
    assert [row[4].split("%")[0] for row in table_rows(page, ".cst-breakdown")] == [
        "20.0", "75.0", "0.0"]


def test_the_address_keeps_any_label_and_labels_stay_text(page, labelled):
    page.open(labelled)
    value(page, ODD, "1").click()
    value(page, "slice", ODD).click()
    value(page, "slice", "none").click()
    wait_until(lambda: "without=slice" in page.js("location.hash"), "the address changes")
    page.open(labelled, page.js("location.hash"))
    assert own_samples(page) == {"rank": 50}
    assert page.js("document.getElementById('x')") is None


def test_a_label_that_no_row_has_selects_nothing_and_is_shown(page, labelled):
    page.open(labelled, "#label.arm=C")
    assert (page.text(".cst-status b"), page.text(".cst-chip-label")) == ("0 samples", "arm: C")


def test_one_of_many_values_can_be_found(page, me):
    page.open(report(me, [("main;work", 1 + i % 7, {"user": f"u{i}"}) for i in range(12)]))
    assert page.js("document.querySelectorAll('.cst-value').length") == 8
    page.find(".cst-values input").send_keys("u7")
    value(page, "user", "u7").click()
    assert own_samples(page) == {"work": 1}


def test_bytes_without_a_count_are_bytes_without_intervals(page, me):
    rows = [("main;load", 3 << 20, {}), ("main;save", 1 << 20, {})]
    page.open(report(me, rows, kind="space", unit="bytes"))
    assert page.text(".cst-status b") == "4.00 MiB"
    assert "±" not in page.text(".cst-viewer")
    assert page.js("document.querySelector('.cst-labels')") is None
    titles = [each.text for each in ElementTree.parse(me.dir / "p.svg").findall(".//{*}title")]
    assert any(title.startswith("load (75.0%, 3.00 MiB)") for title in titles), titles
    page.open(me.dir / "p.svg")
    assert page.text("#search") == "Search ( / )"
