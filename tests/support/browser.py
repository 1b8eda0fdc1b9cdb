"""Headless Chromium on the page of a real `frameworkctl ui`."""

import contextlib
import os
import re
import shutil

from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import PATIENCE_SEC

CHROMIUM = os.environ.get("FRAMEWORK_TEST_CHROMIUM") or shutil.which("chromium")
# Chromium would otherwise look up its makers' hosts.
FLAGS = ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
MISSING = "the page needs `chromium` on PATH, or its path in FRAMEWORK_TEST_CHROMIUM"

expect.set_options(timeout=PATIENCE_SEC * 1000)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS) as browser:
        yield browser


@contextlib.contextmanager
def watched_page(browser):
    """Afterwards, it checks that no script failed, the policy blocked nothing, and no request left loopback."""
    with contextlib.closing(browser.new_context()) as context:
        context.set_default_timeout(PATIENCE_SEC * 1000)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
    assert faults == []


def serve(space, *arguments, **variables):
    """Returns the program, with the address of its root as `address`."""
    browser_flag = () if "BROWSER" in variables else ("--no-browser",)
    program = space.start("frameworkctl", "ui", *browser_flag, *arguments, **variables).says("Ctrl-C")
    program.printed = program.log.split()[0]
    program.address = re.match(r"http://[^/]+/\w+/", program.printed)[0]
    return program


def fits_a_narrow_window(page):
    before = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 700})
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(before)
    return width <= 360
