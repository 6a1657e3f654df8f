"""The pictures that `cst diff` draws, in a real browser."""
import os
from unittest.mock import ANY
from xml.etree import ElementTree

import pytest

from support import wait_until
from support.pages import table_rows
from support.user import User

ODD = "</script><b id=x>&]]>"
BEFORE = {"parse": 3000, "steady": 4000, "noise": 1000, "old_cache": 1000, ODD: 1000}
AFTER = {"parse": 3600, "steady": 4000, "noise": 1010, "new_cache": 390, ODD: 1000}


def draw(user, before, after):
    for side, counts in (("old", before), ("new", after)):
        (user.dir / side).mkdir()
        for run in range(5):
            (user.dir / side / f"{run}.folded").write_text("".join(
                f"app;main;{name} {count + (run + index) % 5 - 2}\n"
                for index, (name, count) in enumerate(counts.items())))
    user.cst("diff", "old", "new", "-o", "d.html", "-o", "d.svg", status=None)
    return user.dir


@pytest.fixture(scope="module")
def changed(stage):
    user = User(stage, os.geteuid())
    yield draw(user, BEFORE, AFTER)
    user.close()


def svg_graphs(path):
    """For after and then before: {name: (class, width, tooltip)}."""
    return [{box[0].text.split(" (")[0]: (box.get("class"), float(box[1].get("width")), box[0].text)
             for box in graph}
            for graph in ElementTree.parse(path).findall("{*}g[@class='boxes']")]


def shades(page):
    return page.js("Object.fromEntries(cst.viewer.graph.rows.at(-1)"
                   ".map(({box}) => [box.function.name, box.change.shade]))")


def test_the_svg_colours_only_what_changed_and_shows_what_vanished(changed):
    after, before = svg_graphs(changed / "d.svg")
    assert {name: box[0] for name, box in (after | before).items() if box[0] != "same"} == {
        "parse": "grew3", "new_cache": "grew2", "old_cache": "shrank3"}
    assert "old_cache" not in after and "new_cache" not in before and ODD in after
    assert after["parse"][1] / after["all"][1] == pytest.approx(0.36)
    assert before["parse"][1] / before["all"][1] == pytest.approx(0.30)
    assert "30.0% before, 36.0% after: +6.0 points, 99% interval +" in after["parse"][2]


def test_the_svgs_graphs_zoom_apart(page, changed):
    page.open(changed / "d.svg")
    first, second = page.js("[...document.querySelectorAll('.boxes rect')]"
                            ".filter(rect => rect.nextSibling.textContent === 'parse')")
    second.click()
    assert [float(box.get_dom_attribute("width")) for box in (first, second)] == pytest.approx(
        [0.36 * 1160, 1160])


def test_a_wide_interval_is_short_enough_for_its_column(page, changed):
    page.open(changed / "d.html")
    assert page.js("[0.0123, 0.1678].map(reach => "
                   "new cst.Change([0.3, 0.301, -reach, reach, 0]).interval)") == [
        "−1.23 to +1.23", "−16.8 to +16.8"]


def test_the_page_switches_widths_and_keeps_them_in_its_address(page, changed):
    page.open(changed / "d.html")
    assert page.text(".cst-verdict").startswith("Different: ")
    same = dict.fromkeys(["steady", "noise", ODD], "same")
    assert shades(page) == same | {"parse": "grew3", "new_cache": "grew2"}
    assert page.text(".cst-link").startswith("10.0% of before")
    page.press("w")
    wait_until(lambda: "widths=before" in page.js("location.hash"), "the address changes")
    page.open(changed / "d.html", page.js("location.hash"))
    assert shades(page) == same | {"parse": "grew3", "old_cache": "shrank3"}
    assert page.js("document.getElementById('x')") is None


def test_the_table_draws_an_interval_clear_of_zero_only_if_significant(page, changed):
    page.open(changed / "d.html")
    rows = table_rows(page, ".cst-table")
    assert rows[0][:4] + rows[0][5:] == [
        "▼ shrank", "10.0%", "0.0%", "−10.0", "1,000 → 0", "old_cache"]
    ends = page.js("[...document.querySelectorAll('.cst-range')].map(({style}) =>"
                   "['--low', '--high'].map(end => Number(style.getPropertyValue(end))))")
    assert [not low <= 0.5 <= high for low, high in ends] == [bool(row[0]) for row in rows]


def test_nothing_is_coloured_without_evidence(page, me):
    directory = draw(me, BEFORE, BEFORE | {"noise": 1010})
    graphs = svg_graphs(directory / "d.svg")
    assert {box[0] for graph in graphs for box in graph.values()} == {"same"}
    page.open(directory / "d.html")
    assert page.text(".cst-verdict").startswith("No evidence")
    assert set(shades(page).values()) == {"same"}


def test_a_pure_speed_up_colours_only_what_got_faster(page, me):
    steady = {"first": 2000, "second": 2000, "third": 2000}
    directory = draw(me, steady | {"parse": 4000}, steady | {"parse": 1000})
    expected = dict.fromkeys(steady, "same") | {"parse": "shrank3"}
    assert {name: svg_graphs(directory / "d.svg")[0][name][0] for name in expected} == expected
    page.open(directory / "d.html")
    assert shades(page) == expected
    assert [[row[0], *row[5:]] for row in table_rows(page, ".cst-table")][:2] == [
        ["▼ shrank", "4,000 → 1,000", "parse"], ["share only", "2,000 → 2,000", ANY]]
    page.press("i")
    assert page.js("cst.viewer.graph.rows.slice(1, 3).map(row => row.map(({box}) => "
                   "[box.function.name, Math.round(7 * box.weight)]))") == [
        [["first", 2], ["parse", 1], ["second", 2], ["third", 2]],
        [["main", 2], ["main", 1], ["main", 2], ["main", 2]]]
