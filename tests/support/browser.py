"""A headless Chromium for the pages that cst writes: `with start_browser() as browser`."""
import os
from contextlib import contextmanager

import pytest

from .needs import need_program

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage"]


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, fragment="", width=1280, height=900, scheme="light"):
        """`path` is a file, or a server's URL."""
        self.driver.get("about:blank")
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.get((path if isinstance(path, str) else path.as_uri()) + fragment)

    def js(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.js("document.querySelector(arguments[0]).textContent", selector)

    def mouse(self, *steps):
        """Each step is a point (x, y) of the window to move to, "down" or "up"."""
        from selenium.webdriver.common.actions.action_builder import ActionBuilder
        actions = ActionBuilder(self.driver, duration=0)
        for step in steps:
            if isinstance(step, str):
                getattr(actions.pointer_action, f"pointer_{step}")()
            else:
                actions.pointer_action.move_to_location(*map(round, step))
        actions.perform()

    def press(self, *keys):
        """Types text, and keys by Selenium's names: press("/", "parse", "ESCAPE")."""
        from selenium.webdriver import ActionChains, Keys
        ActionChains(self.driver).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def errors(self):
        """Exceptions and refused requests, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE"]


@contextmanager
def start_browser():
    webdriver = pytest.importorskip("selenium.webdriver", reason="selenium is not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = need_program("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.chrome.service.Service(need_program("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield Browser(driver)
