"""The summary, the flame graph, the steps, and what holds for the whole page."""

from harness import MARKUP, PageTest, box
from playwright.sync_api import Locator, expect


class Basics(PageTest):
    def test_the_flame_graph_shows_time_and_use_by_stack_and_zooms(self) -> None:
        page = self.open("flame")
        frames = page.locator(".flame .frame")
        step, attention = (frames.filter(has_text=name) for name in ["step", "attention"])

        def share(part: Locator, whole: Locator) -> float:
            return box(part)["width"] / box(whole)["width"]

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

    def test_it_follows_the_systems_theme_and_the_button(self) -> None:
        page = self.open("small", color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 24)")
        page.locator("#theme").click()
        expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")

    def test_names_stay_text(self) -> None:
        page = self.open("hostile")
        expect(page.locator("h1")).to_contain_text(MARKUP)
        page.locator("#kernels tbody button").first.click()
        expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
        expect(page.locator("img")).to_have_count(0)
        self.assertLessEqual(page.evaluate("document.documentElement.scrollWidth"), 1400)

    def test_an_empty_profile_says_why(self) -> None:
        expect(self.open("empty").locator("#empty")).to_contain_text("opened no device")

    def test_a_share_in_the_summary_leads_to_the_rows_that_make_it_up(self) -> None:
        page = self.open("crowded")
        entry = page.locator(".legend button", has_text="stream")
        expect(entry).to_contain_text("20%")
        entry.click()
        expect(page.locator("#kernels [role=status]")).to_have_text("2 rows, with 20% of GPU time")
        expect(page.locator("#kernels tbody")).to_be_in_viewport()
        page.get_by_role("button", name="Only stream").click()
        expect(page.locator("#kernels [role=status]")).to_contain_text("24 rows, with 100%")

    def test_the_summary_says_what_was_not_measured(self) -> None:
        unmeasured = self.open("small").locator("#unmeasured")
        expect(unmeasured).to_contain_text("Instructions: this chip cannot sample it")

    def test_the_summary_says_what_is_missing_and_where(self) -> None:
        summary = self.open("gpus").locator("#summary")
        expect(summary).to_contain_text("GPU time, at least")
        expect(summary).to_contain_text("7 launches are missing in rank 1 from 6.00 ms until 8.00")

    def test_times_from_some_of_the_calls_say_so(self) -> None:
        page = self.open("steps")
        expect(page.locator("#unmeasured")).to_contain_text("The times of some launches")
        row = page.locator("#kernels tbody tr").first
        expect(row).to_contain_text("~180 ms")
        row.click()
        expect(page.get_by_role("dialog")).to_contain_text("55 of the calls were timed")

    def test_the_slowest_step_has_its_cause_and_leads_to_the_timeline(self) -> None:
        page = self.open("steps")
        slowest = page.locator("#steps tbody tr").first
        for text in ["60.0 ms", "6.00×", "before second at train.py:22"]:
            expect(slowest).to_contain_text(text)
        slowest.get_by_role("button").click()
        expect(page.locator("#timeline [role=status]")).to_contain_text("64.8 ms from")
        expect(page.locator("canvas")).to_be_in_viewport()

    def test_nothing_is_wider_than_a_narrow_window(self) -> None:
        for name in ["crowded", "steps"]:
            page = self.open(name, width=420)
            self.assertLessEqual(page.evaluate("document.documentElement.scrollWidth"), 420)
