"""Opens, in Chromium, the pages in the folder that PAGES names."""

import atexit
import functools
import os
import shutil
import unittest
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Dialog, FloatRect, Locator, Page, expect, sync_playwright

FOLDER = Path(os.environ["PAGES"])
MARKUP = "</script><!--<script><img src=x onerror=alert(1)>/*DATA*/"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]

# Keeps the texts of the timeline's last painting, each with its right edge and its height.
RECORD_TEXTS = """
const { fillText, scale } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.scale = function (...factors) {
  window.painted = [];
  scale.apply(this, factors);
};
CanvasRenderingContext2D.prototype.fillText = function (text, x, ...rest) {
  const right = this.getTransform().e + x + this.measureText(text).width;
  window.painted.push({ text, right, y: this.getTransform().f + rest[0] });
  fillText.call(this, text, x, ...rest);
};
"""


@functools.cache
def browser() -> Browser:
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "chromium is not on PATH; install it, or set CHROMIUM"
    playwright = sync_playwright().start()
    atexit.register(playwright.stop)
    expect.set_options(timeout=30_000)
    return playwright.chromium.launch(executable_path=program, args=QUIET)


def box(locator: Locator) -> FloatRect:
    found = locator.bounding_box()
    assert found, f"{locator} is not shown"
    return found


def middle(locator: Locator) -> tuple[float, float]:
    locator.scroll_into_view_if_needed()
    it = box(locator)
    return it["x"] + it["width"] / 2, it["y"] + it["height"] / 2


class PageTest(unittest.TestCase):
    def open(self, name: str, address: str = "", width: int = 1400, **options: Any) -> Page:
        """Every test also fails on a console message, an exception, a dialog or a request."""
        url = (FOLDER / f"{name}.html").as_uri()
        faults: list[str | None] = []

        def refuse(dialog: Dialog) -> None:
            faults.append(dialog.message)
            dialog.dismiss()

        page = browser().new_page(viewport={"width": width, "height": 900}, **options)
        page.add_init_script(RECORD_TEXTS)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", refuse)
        page.on("request", lambda it: None if it.url.startswith(url) else faults.append(it.url))
        self.addCleanup(lambda: self.assertEqual(faults, []))
        self.addCleanup(page.close)
        page.goto(url + address)
        return page
