"""Drives the pages in the folder that page.rs names, in Chromium."""

import os
import shutil
import sys
import unittest
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

FOLDER = Path(sys.argv.pop(1))
MARKUP = "</script><!--<script><img src=x onerror=alert(1)>/*DATA*/"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        assert program, "chromium is not on PATH; install it, or set CHROMIUM"
        playwright = sync_playwright().start()
        cls.addClassCleanup(playwright.stop)
        cls.browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        cls.addClassCleanup(cls.browser.close)
        expect.set_options(timeout=30_000)

    def open(self, name, **options):
        """Every test also fails on a console message, an exception, a dialog or a request."""
        url, faults = (FOLDER / f"{name}.html").as_uri(), []
        page = self.browser.new_page(viewport={"width": 1400, "height": 900}, **options)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        self.addCleanup(lambda: self.assertEqual(faults, []))
        self.addCleanup(page.close)
        page.goto(url)
        return page

    def test_a_heading_sorts_the_table_either_way(self):
        page = self.open("small")
        names = page.locator("#kernels tbody .name")
        expect(names).to_have_text(["blur", "copy host to device", "scale<float>", "step"])
        page.get_by_role("button", name="Total").click()
        expect(names).to_have_text(["scale<float>", "copy host to device", "blur", "step"])
        page.get_by_role("button", name="Name", exact=True).click()
        expect(names).to_have_text(["blur", "copy host to device", "scale<float>", "step"])

    def test_the_table_says_how_each_value_is_known(self):
        blur = self.open("small").locator("#kernels tbody tr").first
        expect(blur.get_by_title("exact").nth(1)).to_have_text("2.00 ms")
        expect(blur.get_by_title("sampled").first).to_have_text("~75%")

    def test_keys_alone_search_and_open_a_kernel(self):
        page = self.open("small")
        page.keyboard.press("/")
        page.keyboard.type("BLUR memory")
        expect(page.locator("#kernels tbody .name")).to_have_text(["blur"])
        row = page.locator("#kernels tbody button")
        for _ in range(page.locator("#kernels th").count() + 2):
            page.keyboard.press("Tab")
        expect(row).to_be_focused()
        page.keyboard.press("Enter")

        detail = page.get_by_role("dialog")
        for text in [
            "3.00 TB/s",
            "Bound by memory",
            "About lts__t_sector_hit_rate.pct",
            "this chip cannot sample it",
            "50% of calls",
            "64 of 64 warps per SM",
            "/src/blur.cu:12",
            "long scoreboard 75%",
        ]:
            expect(detail).to_contain_text(text)
        expect(detail.locator(".charts svg").first).to_be_visible()
        page.keyboard.press("Escape")
        expect(detail).to_be_hidden()
        expect(row).to_be_focused()

    def test_the_timeline_zooms_by_button_key_and_wheel(self):
        page = self.open("small")
        canvas, status = page.locator("canvas"), page.locator("#timeline [role=status]")
        expect(status).to_contain_text("3.10 ms from")
        whole = canvas.evaluate("it => it.toDataURL()")
        page.get_by_role("button", name="Zoom in").click()
        expect(status).to_contain_text("1.24 ms from")
        self.assertNotEqual(canvas.evaluate("it => it.toDataURL()"), whole)
        canvas.press("+")
        expect(status).to_contain_text("620 µs from")
        canvas.press("0")
        expect(status).to_contain_text("3.10 ms from")
        canvas.hover()
        page.keyboard.down("Control")
        page.mouse.wheel(0, -100)
        expect(status).not_to_contain_text("3.10 ms from")

    def test_a_launch_on_the_timeline_opens_its_kernel(self):
        page = self.open("small")
        for key in ["n", "n", "Enter"]:
            page.locator("canvas").press(key)
        expect(page.locator("#detail-title")).to_have_text("blur")

    def test_a_point_on_the_roofline_opens_its_kernel(self):
        page = self.open("roofline")
        page.locator("#roofline circle").click()
        expect(page.get_by_role("dialog")).to_contain_text("~80%of the tensor cores")

    def test_the_flame_graph_shows_time_and_use_by_stack_and_zooms(self):
        page = self.open("flame")
        frames = page.locator(".flame .frame")
        step, attention = (frames.filter(has_text=name) for name in ["step", "attention"])

        def share(part, whole):
            return part.bounding_box()["width"] / whole.bounding_box()["width"]

        self.assertAlmostEqual(share(attention, step), 0.75, places=2)
        self.assertAlmostEqual(share(attention.locator(".tensor"), attention), 0.8, places=2)
        step.hover()
        for text in ["step train.py:40", "4.00 ms", "DRAM: ~30%", "Tensor cores: ~60%"]:
            expect(page.get_by_role("tooltip")).to_contain_text(text)
        expect(frames.filter(has_text=MARKUP)).to_have_count(1)
        expect(page.locator("img")).to_have_count(0)

        expect(frames.filter(has_text="linear")).to_have_count(0)
        page.get_by_label("Libraries' frames").check()
        expect(frames.filter(has_text="linear")).to_have_count(1)
        attention.press("Enter")
        expect(attention).to_be_focused()
        expect(frames.filter(has_text="gelu")).to_have_count(0)
        self.assertAlmostEqual(share(attention, step), 1, places=2)

    def test_a_long_run_has_stretches_with_every_launch(self):
        page = self.open("long")
        expect(page.locator("#findings")).to_contain_text("The GPU waits for the host")
        page.get_by_role("button", name="Next stretch in full detail").click()
        page.get_by_role("button", name="Zoom in").click()
        page.locator("canvas").press("n")
        expect(page.locator("#timeline [role=status]")).to_contain_text("step, 4096 × 256, 20.0 µs")

    def test_it_follows_the_systems_theme_and_the_button(self):
        page = self.open("small", color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 24)")
        page.locator("#theme").click()
        expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")

    def test_names_stay_text(self):
        page = self.open("hostile")
        expect(page.locator("h1")).to_contain_text(MARKUP)
        page.locator("#kernels tbody button").first.click()
        expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
        expect(page.locator("img")).to_have_count(0)
        self.assertLessEqual(page.evaluate("document.documentElement.scrollWidth"), 1400)

    def test_an_empty_profile_says_why(self):
        expect(self.open("empty").locator("#empty")).to_contain_text("opened no device")


if __name__ == "__main__":
    unittest.main()
