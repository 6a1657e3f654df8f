"""The server's page, in Chromium, against a real server whose contents are known."""
import time
from datetime import datetime, timedelta, timezone
from urllib.parse import parse_qs, urlsplit

import pytest

from support.fleet import minutes_ago

ZONE = timezone(timedelta(hours=5, minutes=30))
MARKUP = "<img src=x onerror=window.ran=1>"
CALM = {"main;handle;json_parse": 100, "main;handle;db_query": 250, "main;gc": 150}
BURST = {"main;handle;json_parse": 550, "main;handle;db_query": 300, "main;gc": 150}


class Site:
    """Each action waits until the page has its answer."""

    def __init__(self, page, server):
        self.page, self.server, self.start = page, server, minutes_ago(13)

    def fill(self):
        """Ten minutes of edge: a burst in the fifth, and nothing in the ninth. And some shop."""
        for step in range(60):
            if step // 6 != 8:
                self.server.upload(BURST if step // 6 == 4 else CALM,
                                   "edge.cpu{build=v1,region=eu}", self.start + 10 * step)
        self.server.upload(BURST, "shop.cpu{build=v1}", self.start)
        self.server.upload(CALM, "shop.cpu{build=v2}", self.start)
        return self

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not self.page.js(condition):
            assert time.monotonic() < deadline, condition
            time.sleep(0.02)

    def settle(self):
        self.until("document.body.ariaBusy === 'false'")

    def open(self, fragment="", url=None, **how):
        self.page.open((url or self.server.url) + "/", fragment, **how)
        self.settle()

    def open_edge(self, **how):
        self.open(f"#query=service%3Dedge&from=@{self.start}&to=@{self.start + 600}", **how)

    def click(self, text):
        self.page.js("[...document.querySelectorAll('button')].find((each) => "
                     "each.offsetParent && each.textContent === arguments[0])", text).click()
        self.settle()

    def type(self, selector, *keys):
        self.page.js("document.querySelector(arguments[0]).select()", selector)
        self.page.js("document.querySelector(arguments[0]).focus()", selector)
        self.page.press(*keys)
        self.settle()

    def back(self, condition):
        self.page.driver.back()
        self.until(condition)
        self.settle()

    def field(self, name):
        return parse_qs(urlsplit(self.page.driver.current_url).fragment)[name][0]

    def range(self, prefix=""):
        """By the address, in seconds from the data's start."""
        return [datetime.fromisoformat(self.field(prefix + end)).timestamp() - self.start
                for end in ("from", "to")]

    def row(self, name):
        return self.page.js("[...document.querySelectorAll('#results tbody tr')].find((row) => "
                            "row.querySelector('button').textContent === arguments[0]).textContent",
                            name)

    def on_chart(self, seconds):
        return self.page.js("((chart) => {"
                            "const { left, top } = chart.canvas.getBoundingClientRect();"
                            "return [left + chart.x(arguments[0]), top + 80]; })"
                            "(cst.page.panels.main.chart)", 1000 * (self.start + seconds))


@pytest.fixture
def site(page, serve):
    page.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"})
    yield Site(page, serve())
    page.driver.get("about:blank")
    page.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})


def test_a_service_and_a_time_of_day_give_its_profile_and_a_link(site, page):
    site.fill().open()
    assert site.range()[1] - site.range()[0] == 900  # absolute, though it is "the last 15m"
    site.type("#main [role=combobox]", "{serv", "DOWN", "ENTER", "ed", "DOWN", "ENTER")
    assert site.field("query") == '{service="edge"}'
    site.type("#main .site-time input",
              datetime.fromtimestamp(site.start + 270, ZONE).strftime("%H:%M:%S"), "ENTER")
    assert site.range() == [120, 420] and page.text("#main .site-time span") == "UTC+5:30"
    answer = site.server.query("service=edge", site.start + 120, site.start + 420)
    own = next(each["self"] for each in answer["functions"] if each["name"] == "json_parse")
    margin = 100 * max(own["high"] - own["share"], own["share"] - own["low"])
    assert site.row("json_parse").startswith(f"31.7%± {margin:.1f}")  # 5,700 of 18,000

    page.find(".cst-flame").send_keys("")
    page.press("DOWN", "DOWN", "ENTER")
    zoomed = page.text(".cst-chip-zoom")
    assert page.js("cst.page.results.viewer.root.children[0].function.name") == "main"
    site.open("#" + urlsplit(page.driver.current_url).fragment)
    assert page.text(".cst-chip-zoom") == zoomed and site.range() == [120, 420]
    pprof, folded = (urlsplit(link) for link in
                     page.js("[...document.querySelectorAll('a[download]')].map((a) => a.href)"))
    assert b"json_parse 5700\n" in site.server.get(f"{folded.path}?{folded.query}").body
    assert site.server.get(f"{pprof.path}?{pprof.query}").body[:2] == b"\x1f\x8b"


def test_the_chart_has_gaps_and_selects_by_mouse_and_by_keys(site, page):
    site.fill().open_edge()
    for seconds, text in [(5, "0.5 CPU"), (245, "1 CPU"), (485, "Nothing arrived")]:
        page.mouse(site.on_chart(seconds))
        assert text in page.text("#main .cst-tooltip")
    gap = datetime.fromtimestamp(site.start + 480, ZONE)
    assert f"{gap:%Y-%m-%d %H:%M:%S}" in page.text(".site-notes")
    page.mouse(site.on_chart(295), "down", site.on_chart(245), "up")
    site.settle()
    assert site.range() == [240, 300] and site.row("json_parse").startswith("55.0%")
    site.click("Zoom out")
    assert site.range() == [180, 360]
    page.find("#main canvas").send_keys("\ue011", "\ue008\ue014\ue000", "\n")  # Home, Shift+Right
    site.settle()
    assert site.range() == [180, 200]
    site.back("cst.page.state.main.to - cst.page.state.main.from === 180e3")
    assert site.row("json_parse").startswith("37.5%")


def test_a_regime_and_two_builds_are_compared(site, page):
    site.fill().open_edge()
    page.find("#main .site-marks button").click()
    site.settle()
    assert site.range() == [240, 300] and site.range("before_") == [0, 240]
    assert site.row("json_parse").startswith("▲ grew20.0%55.0%")

    site.open(f"#query=service%3Dshop&from=@{site.start}&to=@{site.start + 10}&by=build")
    assert site.row("v1").startswith("66.7%")
    site.click("v1")
    site.click("Compare")
    site.type("#before .site-time input", f"@{site.start} to @{site.start + 10}", "ENTER")
    page.find("#before select[name=build]").send_keys("v2")
    site.settle()
    assert site.field("before") == 'cpu_nanoseconds{service=shop,build="v2"}'
    assert "20.0%55.0%" in site.row("json_parse")
    site.click("Swap sides")
    assert "55.0%20.0%" in site.row("json_parse")
    assert all("api/" in error for error in page.errors())  # the earlier range had no shop


def test_a_late_answer_does_not_replace_a_newer_one(site, page):
    site.server.upload(CALM, "edge.cpu", site.start)
    site.server.upload(BURST, "shop.cpu", site.start)
    site.open_edge()
    page.js("""(() => { // holds whole answers back, as if cancelling had come too late
      const real = fetch;
      window.held = [];
      window.fetch = async (url) => {
        const json = await (await real(url)).json();
        await new Promise((release) => held.push(release));
        return { ok: true, json: async () => json };
      };
      cst.page.change({ query: "service=shop" });
      window.fetch = real;
    })()""")
    site.until("held.length === 4")
    site.type("#main [role=combobox]", "service=edge", "ENTER")
    page.js("held.forEach((release) => release())")
    assert site.row("json_parse").startswith("20.0%")


def test_it_says_what_is_missing_or_wrong_and_names_stay_text(site, page):
    site.open(width=360, scheme="dark")
    assert page.text("pre").startswith(f"cst agent --server {site.server.url} ")
    site.server.upload({f"main;{MARKUP}": 3}, f"app.cpu{{team={MARKUP}\\\"x}}")
    site.click("Show")
    assert "Too few samples: 3 " in page.text(".site-few")
    page.find("#by").send_keys("team")
    site.settle()
    page.find(".site-groups button").click()
    site.settle()
    assert MARKUP in page.js("document.querySelector('#main select[name=team]').value")
    assert site.row(MARKUP).startswith("100.0%")
    assert page.js("[document.images.length, window.ran]") == [0, None]
    assert page.js("document.documentElement.scrollWidth <= document.documentElement.clientWidth")

    site.type("#main .site-time input", "2026-02-30 10:00", "ENTER")
    assert "is not a time" in page.text("#main .site-problem")
    site.click("1h")
    assert page.errors() == []
    site.type("#main [role=combobox]", "service=~(", "ENTER")
    refusal = site.server.get("/api/query", 400, query="service=~(")
    assert page.text(".site-error span") == refusal.error
    site.server.stop()
    site.click("Try again")
    assert "cannot be reached" in page.text(".site-error")
    assert all("api/" in error for error in page.errors())


def test_it_works_with_a_token_and_may_load_nothing_from_elsewhere(page, serve):
    site = Site(page, serve(token="a-token-for-this-test"))
    site.server.upload(CALM)
    site.open(url=site.server.url.replace("//", f"//any:{site.server.token}@"))
    assert site.row("db_query").startswith("50.0%")
    assert site.server.token not in page.js(
        "document.documentElement.outerHTML + document.querySelector('a[download]').href")
    policy = site.server.get("/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    assert {source for rule in policy.split(";") for source in rule.split()[1:]} == \
        {"'none'", "'self'", "data:"}


def test_a_heap_is_shown_as_a_level(site):
    for step in range(30):
        for host in "ab":
            site.server.upload({"main;cache": 75 << 20, "main;buffers": 25 << 20},
                               f"edge.inuse_space{{host={host}}}", site.start + 10 * step)
    site.open(f"#query=inuse_space_bytes%7B%7D&from=@{site.start}&to=@{site.start + 400}&by=host")
    shown = site.page.js("document.getElementById('results').innerText")
    assert "200.0 MiB on average" in shown and "100.0 MiB" in shown and "75.0%" in shown
    assert "±" not in shown and "samples" not in shown.lower()
    rates = site.page.js("cst.page.panels.main.chart.points.map(({rate}) => rate)")
    assert rates == [200 << 20] * 30 + [None] * 10
    site.open(f"#query=inuse_space_bytes%7B%7D&from=@{site.start + 200}&to=@{site.start + 400}")
    site.click("Compare")
    assert "200.0 MiB → 200.0 MiB on average" in site.page.js("document.body.innerText")


def test_pick_lists_typed_text_keys_and_double_clicks(site, page):
    site.server.upload({"main;cache": 1 << 20}, "vault.inuse_space{build=v9}", site.start)
    site.fill().open_edge()

    def offered(name):
        return page.js(f"[...document.querySelector('#main select[name={name}]').options]"
                       ".map((option) => option.text)")

    assert offered("build") == ["all", "v1"] and offered("service") == ["all", "edge", "shop"]
    page.press("i", "/", "json")
    assert page.js("[cst.page.state.view.inverted, cst.page.state.view.search]") == [True, "json"]
    page.press("ESCAPE")
    assert page.js("cst.page.results.viewer.state.search") == ""

    site.type("#main .site-time input", "17:55 to 17:50", "ENTER")
    assert "must end after it starts" in page.text("#main .site-problem")
    assert page.js("(({from, to}) => to - from)(cst.times.range('23:50 to 00:10'))") == 1200e3

    page.mouse(site.on_chart(125), "down", "up", "down", "up")
    site.settle()
    assert site.range() == [120, 130]
    site.back("cst.page.state.main.to - cst.page.state.main.from === 600e3")

    for button, typed in [("1h", "service=shop"), ("Compare", "service=edge")]:
        site.type("#main [role=combobox]", typed, "ESCAPE")
        site.click(button)
        assert site.field("query") == typed
    site.type("#main [role=combobox]", "build=v1")
    page.js("cst.page.results.showError({message: 'No token.', status: 401}), window.old = true")
    page.find(".site-error button").click()
    site.until("!window.old && document.body?.ariaBusy === 'false'")
    assert site.field("query") == "build=v1"
    assert all("api/" in error for error in page.errors())  # the hour before had no samples


def test_it_polls_past_an_empty_upload_and_tells_of_a_silent_server(site, page):
    site.server.upload({"main;cache": 1 << 20}, "edge.inuse_space", minutes_ago(2))
    site.open("#query=cpu_nanoseconds")
    page.js("Object.assign(cst.FleetPage, {POLL: 50, PATIENCE: 50}), cst.page.load(), 0")
    site.settle()
    site.server.upload(CALM, "edge.cpu", minutes_ago(2))
    site.until("Boolean(cst.page.results.viewer)")
    page.js("window.fetch = () => new Promise(() => {}), cst.page.load(), 0")
    site.until("document.querySelector('.site-error')?.textContent.includes('has not answered')")
    assert all("api/" in error for error in page.errors())  # at first it had no CPU samples


def test_a_close_look_at_a_burst_is_compared_with_the_time_around_it(site, page):
    site.fill().open(f"#query=service%3Dedge&from=@{site.start + 230}&to=@{site.start + 300}")
    assert page.text(".site-change-point b") == "json_parse"
    page.find("#main .site-marks button").click()
    site.settle()
    assert site.row("json_parse").startswith("▲ grew20.0%55.0%")


def test_a_range_that_ends_in_a_burst_tells_when_the_burst_ended(site, page):
    site.fill().open(f"#query=service%3Dedge&from=@{site.start}&to=@{site.start + 280}")
    assert page.text(".site-change-point span").endswith("against 20.0% otherwise.")
    assert "data ends" not in page.text(".site-change-point")
    page.find("#main .site-marks button").click()
    site.settle()
    assert site.range() == [240, 300]
