"""Real browsers for the page tests, behind the few calls that both drivers can make.

Playwright drives Chromium. It cannot drive a Firefox that it did not build, so Selenium does that.
"""

import base64
import os
import re
import shutil
import time
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest

SIZES = {"phone": (390, 800), "laptop": (1280, 800), "wall": (1920, 1080), "4k": (3840, 2160)}


def program(*names):
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"{names[0]} is not on the PATH")
    return found


def eventually(check, seconds=30, state=lambda: ""):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"it never happened: {state()}"
        time.sleep(0.05)
    return found


def page_text(path):
    """A page's HTML, and the names that it holds compressed for its scripts."""
    text = path.read_text("utf-8")
    return text + zlib.decompress(base64.b64decode(re.search('class="payload">(.*?)<', text)[1])).decode()


class Tab:
    def open(self, address, size="laptop"):
        self.resize(size)
        self.go(address.as_uri() if isinstance(address, Path) else address)
        self.run("await window.paxcast?.ready")
        return self

    def text(self, selector):
        """As it is shown: what is hidden has none."""
        code = "const found = document.querySelector(given); return found?.checkVisibility() ? found.innerText : ''"
        return " ".join(self.run(code, selector).split())

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(given)].map(one => one.textContent)", selector)

    def wait(self, selector, text=""):
        eventually(
            lambda: (shown := self.text(selector)) and text in shown,
            state=lambda: self.text(selector) or self.text("body"),
        )

    def focused(self, selector):
        return self.run("return document.activeElement.matches(given)", selector)

    def tab_to(self, selector):
        for _ in range(80):
            self.press("Tab")
            if self.focused(selector):
                return
        raise AssertionError(f"Tab never reaches {selector}")

    def traces(self, figure, view="view"):
        """What a chart is drawn from, by name or else by kind."""
        traces = self.run("return paxcast[given[1]].charts.get(given[0]).chart.traces", [figure, view])
        return {trace.get("name") or trace["kind"]: trace for trace in reversed(traces)}

    def layout(self, figure):
        return self.run("return paxcast.view.charts.get(given).chart.layout", figure)

    def overprinted(self, selector):
        """The pairs of texts in a chart that run into each other."""
        return self.run(
            """const all = [...document.querySelectorAll(`${given} svg text`)].filter(text => text.textContent.trim());
            const box = all.map(text => text.getBoundingClientRect());
            const meet = (a, b) => a.left < b.right && b.left < a.right && Math.abs(a.top - b.top) < 10;
            const pair = (i, j) => (i < j && meet(box[i], box[j]) ? [all[i].innerHTML + all[j].innerHTML] : []);
            return all.flatMap((_, i) => all.flatMap((_, j) => pair(i, j)))""",
            selector,
        )

    def fits_across(self):
        return self.run("return document.documentElement.scrollWidth <= innerWidth")

    def serious_faults(self):
        """What axe-core finds."""
        self.add_script(pytest.importorskip("axe_playwright_python.sync_playwright").Axe().axe_script)
        found = self.run("return (await axe.run({resultTypes: ['violations']})).violations")
        return [(each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")]

    def picture(self, name):
        """For a person to look at, if PAXCAST_SCREENSHOTS names a folder."""
        if folder := os.environ.get("PAXCAST_SCREENSHOTS"):
            self.screenshot(Path(folder) / f"{name}-{type(self).__name__.lower()}.png")


class Chromium(Tab):
    def __init__(self, page):
        self.page, self.faults, self.asked = page, [], []
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: self.asked.append(request.url))
        self.go, self.type, self.add_script = page.goto, page.keyboard.type, page.evaluate

    def resize(self, size):
        self.page.set_viewport_size(dict(zip(("width", "height"), SIZES[size], strict=True)))

    def run(self, code, given=None):
        return self.page.evaluate(f"async given => {{ {code} }}", given)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def screenshot(self, path):
        self.page.screenshot(path=path, full_page=True)


class Firefox(Tab):
    def __init__(self, driver):
        self.driver, self.go, self.add_script = driver, driver.get, driver.execute_script

    def resize(self, size):
        viewport = dict(zip(("width", "height"), SIZES[size], strict=True))
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=viewport)

    def run(self, code, given=None):
        return self.driver.execute_script(f"return (async given => {{ {code} }})(arguments[0])", given)

    def type(self, text):
        from selenium.webdriver import ActionChains

        ActionChains(self.driver, duration=0).send_keys(text).perform()

    def press(self, *keys):
        from selenium.webdriver import Keys

        self.type("".join(getattr(Keys, key.upper().replace("ARROW", "ARROW_")) for key in keys))

    def screenshot(self, path):
        self.driver.save_full_page_screenshot(str(path))


@contextmanager
def chromium():
    """Playwright keeps an event loop running, which must be gone before other tests start theirs."""
    path = program("chromium", "chromium-browser")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@contextmanager
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program("firefox", "firefox-esr"), True
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        driver.set_script_timeout(120)
        yield Firefox(driver)
