"""The timeline."""

from harness import PageTest, box
from playwright.sync_api import Locator, Page, expect

GUTTER, MARGIN = 176, 12


def status(page: Page) -> Locator:
    return page.locator("#timeline [role=status]")


def texts(page: Page) -> list[str]:
    return [it["text"] for it in page.evaluate("painted")]


def place(page: Page, lane: str, share: float, nth: int = 0) -> tuple[float, float]:
    """In the lane with this label, at this share of the view."""
    canvas = page.locator("canvas")
    canvas.scroll_into_view_if_needed()
    it = box(canvas)
    y = [text["y"] for text in page.evaluate("painted") if text["text"] == lane][nth]
    return it["x"] + GUTTER + share * (it["width"] - GUTTER - MARGIN), it["y"] + y - 2


def tooltip(page: Page, lane: str, share: float, nth: int = 0) -> Locator:
    page.mouse.move(*place(page, lane, share, nth))
    return page.get_by_role("tooltip")


def view(from_ms: float, to_ms: float) -> str:
    return f"#view={round(1e6 * from_ms)}-{round(1e6 * to_ms)}"


class Timeline(PageTest):
    def test_the_timeline_zooms_by_button_key_and_wheel(self) -> None:
        page = self.open("small")
        canvas = page.locator("canvas")
        expect(status(page)).to_contain_text("3.10 ms from")
        whole = canvas.evaluate("it => it.toDataURL()")
        page.get_by_role("button", name="Zoom in").click()
        expect(status(page)).to_contain_text("1.24 ms from")
        self.assertNotEqual(canvas.evaluate("it => it.toDataURL()"), whole)
        canvas.press("+")
        expect(status(page)).to_contain_text("620 µs from")
        canvas.press("0")
        expect(status(page)).to_contain_text("3.10 ms from")
        canvas.hover()
        page.keyboard.down("Control")
        page.mouse.wheel(0, -100)
        expect(status(page)).not_to_contain_text("3.10 ms from")

    def test_a_launch_on_the_timeline_opens_its_kernel(self) -> None:
        page = self.open("small")
        for key in ["n", "n", "Enter"]:
            page.locator("canvas").press(key)
        expect(page.locator("#detail-title")).to_have_text("blur")

    def test_a_gap_has_its_length(self) -> None:
        page = self.open("steps", view(10, 20))
        self.assertTrue({"1.00 ms", "4.00 ms"} <= set(texts(page)))
        expect(tooltip(page, "Stream 7", 0.8)).to_contain_text("A gap of 4.00 ms before first")

    def test_a_gap_has_its_cause_and_its_line(self) -> None:
        page = self.open("steps", view(300, 360))
        for lane in ["Stream 7", "Idle"]:
            expect(tooltip(page, lane, 0.5)).to_contain_text("the host's own work")
            expect(tooltip(page, lane, 0.5)).to_contain_text("before train.py:22 in update")
        expect(page.locator("#waits tbody")).to_contain_text("before train.py:22 in update")

    def test_dragging_measures_from_edge_to_edge_and_with_shift_moves(self) -> None:
        page = self.open("steps", view(10, 20))

        def drag(start: float, end: float) -> None:
            page.mouse.move(*place(page, "Stream 7", start))
            page.mouse.down()
            page.mouse.move(*place(page, "Stream 7", end), steps=3)
            page.mouse.up()

        drag(0.202, 0.598)
        expect(status(page)).to_contain_text("Measured: 4.00 ms, with 1 launch")
        page.keyboard.press("Escape")
        page.keyboard.down("Shift")
        drag(0.7, 0.2)
        expect(status(page)).to_have_text("10.0 ms from 16.0 ms")

    def test_a_click_on_a_range_zooms_to_it(self) -> None:
        page = self.open("steps")
        page.mouse.click(*place(page, "Ranges, thread 5", 327 / 646))
        # Its 50 ms, and a margin of 4% on each side.
        expect(status(page)).to_contain_text("54.0 ms from 301.0 ms")

    def test_n_and_p_go_on_from_an_empty_view_and_keep_its_length(self) -> None:
        for key, launch in [("n", "first, 132 × 256, 2.00 ms at 111"), ("p", "3.00 ms at 104")]:
            page = self.open("steps", view(107, 107.5))
            page.locator("canvas").press(key)
            expect(status(page)).to_contain_text(launch)
            expect(status(page)).to_contain_text("500 µs from")

    def test_the_next_stretch_is_the_one_after_the_view(self) -> None:
        page = self.open("long", view(4000, 4001))
        page.get_by_role("button", name="Next stretch in full detail").click()
        start_s = float(status(page).inner_text().split(" from ")[1].split()[0])
        self.assertTrue(4 < start_s < 5, start_s)
        page.locator("canvas").press("n")
        expect(status(page)).to_contain_text("step, 4096 × 256, 20.0 µs")

    def test_a_group_says_what_it_holds_and_shows_its_gap(self) -> None:
        # Queue 0 runs 20 µs in each millisecond.
        page = self.open("long", view(1016, 1018))
        expect(tooltip(page, "Stream 0", 0.25)).to_contain_text("A gap of 980 µs")
        expect(tooltip(page, "Stream 0", 0.75)).to_contain_text("4 launches in 3.02 ms")
        self.assertIn("some of 4 launches", texts(page))

    def test_launches_have_names_when_rows_are_ranges(self) -> None:
        self.assertIn("blur", texts(self.open("ranges")))

    def test_the_chart_stays_put_and_the_rulers_labels_are_whole(self) -> None:
        page = self.open("hostile", width=600)
        canvas = page.locator("canvas")
        top = "it => it.getBoundingClientRect().top + scrollY"
        before = canvas.evaluate(top)
        canvas.press("n")
        expect(status(page)).to_contain_text("script")
        self.assertEqual(canvas.evaluate(top), before)
        for _ in range(8):
            ruler = [it["right"] for it in page.evaluate("painted") if it["y"] < 28]
            self.assertLessEqual(max(ruler), box(canvas)["width"] - MARGIN)
            canvas.press("+")

    def test_a_call_has_its_line_and_leads_to_its_launch(self) -> None:
        page = self.open("steps", view(12.45, 12.95))
        expect(tooltip(page, "Calls, thread 5", 0.5)).to_contain_text("train.py:22 in update")
        page.mouse.click(*place(page, "Calls, thread 5", 0.5))
        # From the call at 12.5 ms to the launch's end at 16, and a margin.
        expect(status(page)).to_contain_text("3.78 ms from")
        expect(tooltip(page, "Stream 7", 0.5)).to_contain_text("500 µs after its call")

    def test_untimed_launches_lie_on_their_queue_as_estimates(self) -> None:
        page = self.open("steps", view(470, 480))
        expect(tooltip(page, "Stream 7", 0.45)).to_contain_text("Not timed: an estimate")
        expect(tooltip(page, "Stream 7", 0.75)).to_contain_text("A gap of ~")

    def test_each_gpu_has_its_lane_and_no_gap_where_launches_are_unknown(self) -> None:
        page = self.open("gpus")
        self.assertTrue({"GPU 0, rank 0", "GPU 1, rank 1"} <= set(texts(page)))
        expect(tooltip(page, "Stream 7", 0.25, 0)).to_contain_text("were not timed")
        expect(tooltip(page, "Stream 7", 0.25, 1)).to_contain_text("A gap of 3.00 ms")
        expect(tooltip(page, "Stream 7", 0.7, 0)).to_contain_text("A gap of 4.00 ms")
        expect(tooltip(page, "Stream 7", 0.7, 1)).to_contain_text("Launches may be missing")

    def test_memory_keeps_its_peak_however_brief(self) -> None:
        page = self.open("steps")
        self.assertIn("peak 3.00 GB", texts(page))
        expect(page.locator(".tile", has_text="GPU memory")).to_contain_text("3.00 GB")
        expect(tooltip(page, "Memory", 0.6)).to_contain_text("in use: 1.00 GB")
