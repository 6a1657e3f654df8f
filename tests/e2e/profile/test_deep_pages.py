"""Pages of profiles with long names, deep stacks and many threads, in a real browser."""
import os

import pytest

from support import wait_until
from support.pages import LONG_NAME, boxes_in_view, check_a_deep_page, deep_stacks, labelled_pprof
from support.user import User


@pytest.fixture(scope="module")
def deep(stage):
    user = User(stage, os.geteuid())
    (user.dir / "deep.folded").write_text(deep_stacks())
    (user.dir / "one.folded").write_text(deep_stacks(threads=1))
    user.cst("report", "deep.folded", "-o", "deep.html")
    user.cst("report", "one.folded", "-o", "deep.svg")
    yield user.dir
    user.close()


def test_what_is_asked_for_comes_into_view(page, deep):
    check_a_deep_page(page, deep / "deep.html")


def test_inverting_a_graph_that_was_scrolled_down_shows_the_leaves(page, deep):
    page.open(deep / "deep.html", height=720)
    page.js("cst.viewer.graph.scroller.scrollTop = 4000")
    page.js("document.querySelectorAll('.cst-switch button')[1].click()")
    assert {"bottom", "operator|"} <= boxes_in_view(page)


def test_a_window_that_grows_taller_is_filled(page, deep):
    page.open(deep / "deep.html", height=600)
    page.js("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 1280, "height": 1000, "deviceScaleFactor": 1, "mobile": False})
    wait_until(lambda: page.js("(({canvas, scroller}) => scroller.clientHeight > 500 && "
                               "canvas.height === scroller.clientHeight)(cst.viewer.graph)"))


def test_a_cut_name_keeps_its_telling_part(page, deep):
    page.open(deep / "deep.svg")
    for name, telling in [
            (LONG_NAME, "find_or_insert"),
            ("org.springframework.web.servlet.DispatcherServlet.doDispatch", "doDispatch"),
            ("github.com/example/store/internal/cache.(*Shard).evict", "(*Shard).evict"),
            ("<alloc::vec::Vec<T, A> as core::ops::drop::Drop>::drop", "drop"),
            ("JS:*parseHeaders /usr/lib/node_modules/app/lib/http.js:120:22", "parseHeaders"),
            ("_sqlite3.cpython-311-x86_64-linux-gnu.so+0xbc50", "_sqlite3"),
            ("com.sun.tools.javac.main.JavaCompiler.<init>", "JavaCompiler.<init>"),
            ("ext4_mb_regular_allocator_scan.constprop.0.cold", "ext4_mb_regular_allocator_scan"),
            ("java.util.concurrent.ScheduledThreadPoolExecutor$Task.run", "…run"),
            ("grpc.(*Server).getChainStreamHandlerOfTheCall.func1", "getChainStreamHandler"),
            ("v8::internal::Scavenger::Process(v8::JobDelegate*) const", "Scavenger::Process")]:
        short = page.js("cst.shorten(arguments[0], (text) => text.length <= 32)", name)
        assert telling in short and 28 <= len(short) <= 32, short


@pytest.mark.parametrize("text, share", [("[unknown]", "10.0%"), ("operator|", "20.0%"),
                                         ("[waiting for a CPU]", "0.0%")])
def test_text_is_text_in_the_svg(page, deep, text, share):
    page.open(deep / "deep.svg")
    page.js("window.prompt = () => arguments[0], 0", text)
    page.press("/")
    assert page.text("#search").endswith(f" {share} of all")


def test_a_report_says_its_inputs_and_the_labels_that_it_lacks(page, me):
    for name in "ab":
        (me.dir / f"{name}.pb.gz").write_bytes(
            labelled_pprof([(f"main;{name}", 5, {"customer": f"c{n}"}) for n in range(21)]))
    me.cst("report", "a.pb.gz", "b.pb.gz", "-o", "p.html")
    page.open(me.dir / "p.html")
    assert page.text("h1") == "a.pb.gz and b.pb.gz"
    assert "lacks customer" in page.text(".cst-heading ul")


def test_a_later_part_of_a_recording_keeps_its_times(page, me, program):
    me.need_perf_event()
    me.cst("sample", "-o", "run.cst", "--", program("two_acts"))
    me.cst("report", "run.cst", "--from", "100ms", "-o", "p.html")
    page.open(me.dir / "p.html", "#range=0-1")
    assert page.text(".cst-chip-range").startswith("100 ms to ")
