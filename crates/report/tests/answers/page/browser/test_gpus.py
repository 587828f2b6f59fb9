"""Several GPUs. These profiles are put together from recordings of one: see `recordings.rs`."""

from harness import PageTest
from playwright.sync_api import expect


class Gpus(PageTest):
    def test_a_jobs_page_shows_the_rank_that_waits_and_says_so(self) -> None:
        page = self.open("recorded-job")
        expect(page.locator("#summary")).to_contain_text("2 × NVIDIA H200")
        expect(page.locator("#summary")).to_contain_text("2 profiles merged")
        expect(page.locator("#waits")).to_contain_text("the GPUs of both profiles")
        expect(page.locator("#waits")).to_contain_text("and that of rank 1 for")
        expect(page.locator("#steps")).to_contain_text("60 steps of 26 launches in rank 1")
        expect(page.locator("#timeline .lead")).to_contain_text("timeline of rank 1 alone")
        expect(page.locator("#slow-rank")).to_contain_text("The slow rank of the 2 is rank 1")

    def test_each_gpu_of_one_process_has_its_rows_and_lanes(self) -> None:
        page = self.open("recorded-two-gpus")
        expect(page.locator("#summary")).to_contain_text("GPU 0, 1: NVIDIA H200")
        expect(page.locator("#kernels tbody tr", has_text="<cos>")).to_contain_text("GPU 1")
        painted = [it["text"] for it in page.evaluate("painted")]
        self.assertEqual(painted.count("Idle"), 2)
        self.assertIn("GPU 1", painted)
        expect(page.locator("#waits")).to_contain_text("the GPUs have no work")
        expect(page.locator("#findings")).to_contain_text("GPU 0 has no work")

    def test_all_shares_of_the_elapsed_time_are_of_one_time(self) -> None:
        elapsed = """findings.filter((it) => it.share_of === "elapsed time")
            .filter((it) => !["gpu-idle", "hitches"].includes(it.rule))
            .map((it) => Math.round(it.saving_ns / it.saving_percent / 1e4))"""
        milliseconds = self.open("recorded-two-gpus").evaluate(elapsed)
        self.assertGreater(len(milliseconds), 2)
        self.assertEqual(len(set(milliseconds)), 1)
