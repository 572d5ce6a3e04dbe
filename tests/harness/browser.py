"""Headless Chromium, for looking at a page as its reader would."""

import json
import os
import shutil

import pytest

from .daemon import require

# The lowest contrast of any visible text with what is behind it, as WCAG defines it.
LOWEST_CONTRAST = """
const channels = colour => colour.match(/[\\d.]+/g).map(Number);
const light = colour => channels(colour).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
const behind = element => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? behind(element.parentElement) : colour;
};
return Math.min(...[...document.body.querySelectorAll("*")]
    .filter(e => e.checkVisibility() && [...e.childNodes].some(n => n.data && n.data.trim()))
    .map(e => light(getComputedStyle(e).color) / light(behind(e)))
    .map(ratio => Math.max(ratio, 1 / ratio)));
"""


class Browser:
    def __init__(self, directory):
        assert os.environ.get("WHYCONN_ISOLATED"), "run this through tests/isolate"
        require("chromium", "chromedriver")
        webdriver = pytest.importorskip("selenium.webdriver")
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ("headless", "disable-gpu", "disable-background-networking",
                     "disable-component-update", "window-size=1280,1000",
                     f"user-data-dir={directory}/profile",
                     *(["no-sandbox"] if os.geteuid() == 0 else [])):
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
        service = webdriver.chrome.service.Service(shutil.which("chromedriver"),
                                                   env={**os.environ, "HOME": str(directory)})
        self.directory = directory
        self.driver = webdriver.Chrome(options=options, service=service)
        self.driver.get("about:blank")

    def open(self, name, html):
        self.page = self.directory / f"{name}.html"
        self.page.write_text(html)
        for log in "performance", "browser":
            self.driver.get_log(log)
        self.driver.get(self.page.as_uri())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        """What is visible of each."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(e => e.checkVisibility()).map(e => e.innerText)", selector)

    def requests(self):
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        return {event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"}

    def check(self):
        """The page is inert, whole and legible. Leaves NAME-light.png and NAME-dark.png by it."""
        assert self.requests() - {"data:,"} == {self.page.as_uri()}
        assert not self.driver.get_log("browser")
        assert not self.all("script, img, iframe, svg, a:not([href^='#'])")
        backgrounds = set()
        for scheme in "light", "dark":
            self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
                "features": [{"name": "prefers-color-scheme", "value": scheme}]})
            assert self.driver.execute_script(LOWEST_CONTRAST) >= 4.5
            backgrounds.add(self.all("body")[0].value_of_css_property("background-color"))
            self.driver.save_screenshot(f"{self.directory}/{self.page.stem}-{scheme}.png")
        assert len(backgrounds) == 2
        assert self.driver.execute_script(
            "return document.documentElement.scrollWidth <= innerWidth")
