"""page.py CHECK FILE [TEXT...]: drives a report in headless Chromium. SCREENSHOTS=FOLDER keeps pictures."""
import os
import re
import sys
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys


def one(selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def texts(selector):
    return [element.text for element in browser.find_elements(By.CSS_SELECTOR, selector)]


def show(width, scheme):
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
    for height in (800, None):
        height = height or browser.execute_script("return document.documentElement.scrollHeight")
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        browser.refresh()
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    if "SCREENSHOTS" in os.environ:
        browser.save_screenshot(f"{os.environ['SCREENSHOTS']}/{scheme}-{width}.png")
    return one("body").value_of_css_property("background-color")


def check_looks():
    declarations = re.findall(r"([\w-]+): ([^;{}!]+)[;}!]", one("style").get_attribute("textContent"))
    assert len(declarations) > 100
    unknown = browser.execute_script("return arguments[0].filter(pair => !CSS.supports(...pair))", declarations)
    assert not unknown, unknown
    show(380, "light")
    assert show(1100, "dark") != show(1100, "light")


def check_killed():
    """The job of tests/data/format-1."""
    assert "hit its memory limit of 100 MiB" in one("h1").text
    assert "steady growth" in one(".cause").text and "larger node" in one(".advice").text
    assert len(texts("#timeline-chart .failure")) == 1 and len(texts("#timeline-chart .dump")) == 1
    assert "4 ranks" in one("#ranks-summary").text

    one("#measure-live").click()
    one("#flame-search").send_keys("LOAD_TABLE")
    assert one("#flame-status").text.startswith("Matches: 40.0 MiB")
    one("#flame-search").send_keys(Keys.BACKSPACE * 10, Keys.TAB)
    for key in [Keys.ARROW_DOWN] * 8 + [Keys.ENTER]:
        browser.switch_to.active_element.send_keys(key)
    assert one("#flame-status").text.startswith("remember leak.c:11: 100 MiB")
    assert not any("load_table" in name for name in texts("#flame-chart button"))
    browser.switch_to.active_element.send_keys(Keys.ESCAPE)
    assert any("load_table" in name for name in texts("#flame-chart button"))

    for first in ("remember", "load_table"):
        one("th:nth-child(3) button").send_keys(Keys.ENTER)
        assert first in one("tbody button").text


def check_quoted(*wanted):
    assert all(text in one("#sites").text for text in wanted)
    assert not texts("img, b, i:not(.legend i)")


options = webdriver.ChromeOptions()
for argument in ("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking"):
    options.add_argument(argument)
options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as browser:
    browser.get(Path(sys.argv[2]).resolve().as_uri())
    check_looks()
    globals()[f"check_{sys.argv[1]}"](*sys.argv[3:])
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
