"""Debian's Chromium, showing a daemon's status page."""

import contextlib
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from rigs.daemon import wait_until
from rigs.tools import missing

FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
FLAGS += ["disable-component-update", "disable-sync", "hide-scrollbars"]
COLOURS = Path(__file__).with_name("browser_colours.js").read_text()


class Browser:
    def __init__(self, driver):
        self.driver = driver
        self.script = driver.execute_script

    def open(self, address, width=1280, scheme="light"):
        self.emulate(width, scheme)
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self.driver.get(f"http://{address}/")
        wait_until(lambda: self.text("#verdict") != "Loading")

    def emulate(self, width=1280, scheme="light", height=844):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def refresh(self):
        """What the page does every five seconds, without the wait."""
        self.driver.execute_async_script("refresh().then(arguments[0])")

    def each(self, selector, expression):
        """The value of a JavaScript expression for each `node` that matches."""
        code = f"return [...document.querySelectorAll(arguments[0])].map(node => {expression})"
        return self.script(code, selector)

    def texts(self, selector):
        return self.each(selector, "node.innerText")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def hues(self, selector="body"):
        """Which of red, amber, green, blue and purple the elements and their descendants are drawn in."""
        return set(self.script(COLOURS + "return huesIn(arguments[0])", selector))

    def contrasts(self):
        """(ratio, least that WCAG AA allows, description) for each text and each line of a chart."""
        return self.script(COLOURS + "return contrasts()")

    def save_picture(self, file, down_to):
        (bottom,) = self.each(down_to, "node.getBoundingClientRect().bottom")
        self.emulate(height=round(bottom) + 15)
        self.driver.save_screenshot(str(file))


@contextlib.contextmanager
def chromium():
    if not shutil.which("chromedriver"):
        missing("chromedriver")
    options = webdriver.ChromeOptions()
    for flag in FLAGS + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield Browser(driver)
