"""The roofline."""

import itertools
import math

from harness import PageTest, box, middle
from playwright.sync_api import Locator, Page, expect


def point(page: Page, name: str) -> Locator:
    return page.locator(f"#roofline circle[aria-label*='{name}']")


class Roofline(PageTest):
    def test_a_point_on_the_roofline_opens_its_kernel(self) -> None:
        page = self.open("roofline")
        page.locator("#roofline circle").click()
        expect(page.get_by_role("dialog")).to_contain_text("~80%of the tensor cores")

    def test_the_middle_of_a_large_point_opens_it_and_not_a_small_one_there(self) -> None:
        page = self.open("crowded")
        page.mouse.click(*middle(point(page, "big 132")))
        expect(page.locator("#detail-title")).to_have_text("big")

    def test_area_is_time(self) -> None:
        page = self.open("crowded")
        names = ["big 132", "stream 2048", "speck"]
        big, *others = (float(point(page, it).get_attribute("r") or 0) ** 2 for it in names)
        self.assertEqual([round(big / it, 3) for it in others], [10, 40])

    def test_kernels_far_from_both_peaks_have_their_true_places(self) -> None:
        page = self.open("crowded")
        names = ["big 132", "stream 4096", "_01_", "_05_", "_10_"]
        big, stream, low, ridge, high = (middle(point(page, it)) for it in names)
        self.assertAlmostEqual((ridge[0] - high[0]) / (low[0] - high[0]), math.log10(2), places=2)
        expected = math.log(60 / 0.5) / math.log(60 / 0.2)
        self.assertAlmostEqual((low[1] - big[1]) / (stream[1] - big[1]), expected, places=2)

    def test_rows_that_are_left_out_are_counted_with_the_reason(self) -> None:
        undrawn = self.open("crowded").locator("#undrawn")
        expect(undrawn).to_contain_text("1 of 24 rows, with 1.0% of GPU time: 1 with no measured")

    def test_text_keeps_its_size_and_labels_do_not_overprint(self) -> None:
        for width in [800, 1400]:
            texts = self.open("crowded", width=width).locator("#roofline text")
            boxes = [(it.text_content(), box(it)) for it in texts.all()]
            self.assertIn("big", [text for text, _ in boxes])
            self.assertGreaterEqual(min(it["height"] for _, it in boxes), 12)
            for (text, a), (other, b) in itertools.combinations(boxes, 2):
                across = a["x"] < b["x"] + b["width"] and b["x"] < a["x"] + a["width"]
                down = a["y"] < b["y"] + b["height"] and b["y"] < a["y"] + a["height"]
                self.assertFalse(across and down, (text, other))

    def test_the_keyboard_reaches_every_point(self) -> None:
        page = self.open("crowded")
        page.locator("#roofline circle[tabindex='0']").focus()
        reached = set()
        for _ in range(23):
            reached.add(page.locator(":focus").get_attribute("aria-label"))
            page.keyboard.press("ArrowRight")
        self.assertEqual(len(reached), 23)
        page.keyboard.press("Enter")
        expect(page.locator("#detail-title")).to_have_text("speck")
