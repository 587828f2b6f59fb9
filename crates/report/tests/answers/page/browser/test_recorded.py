"""Pages of profiles that were recorded on real GPUs."""

import re

from harness import FOLDER, PageTest, middle
from playwright.sync_api import expect

NONSENSE = re.compile(r"\bNaN\b|\bundefined\b|\bnull\b|\bInfinity\b|\[object")

OPEN_EACH_PANEL = """() => [...document.querySelectorAll("#kernels tbody button")].map((it) => {
  it.click();
  return document.querySelector("dialog").innerText;
})"""


class Recorded(PageTest):
    def test_every_section_and_panel_of_each_has_only_real_figures(self) -> None:
        names = [it.stem for it in FOLDER.glob("recorded-*.html")]
        self.assertGreaterEqual(len(names), 3)
        for name in names:
            with self.subTest(name):
                page = self.open(name, "#counters=all")
                if page.locator("#kernels .more").is_visible():
                    page.locator("#kernels .more").click()
                texts = [page.locator("main").inner_text(), *page.evaluate(OPEN_EACH_PANEL)]
                texts += [it["text"] for it in page.evaluate("window.painted ?? []")]
                self.assertGreater(len(texts), 2)
                self.assertIsNone(NONSENSE.search("\n".join(texts)))

    def test_each_share_in_the_summary_is_that_of_the_rows_which_it_leads_to(self) -> None:
        page = self.open("recorded-torch-ranges")
        for entry in page.locator(".legend button").all():
            share = entry.locator(".muted").inner_text()
            entry.click()
            shown = page.locator("dialog[open] .tile, #kernels [role=status]")
            self.assertIn(f"{share} of GPU time", " ".join(shown.all_inner_texts()))
            page.keyboard.press("Escape")

    def test_each_label_on_a_crowded_roofline_opens_its_kernel(self) -> None:
        page = self.open("recorded-torch-stalls", width=800)
        labels = page.locator("#roofline text.label").all()
        self.assertGreaterEqual(len(labels), 3)
        for label in labels:
            page.mouse.click(*middle(label))
            beginning = re.split("[… ]", label.text_content() or "")[0]
            expect(page.locator("#detail-title")).to_contain_text(beginning)
            page.keyboard.press("Escape")

    def test_a_tie_is_rounded_as_in_the_terminal(self) -> None:
        texts = self.open("small").evaluate("[12.5, 37.5, 6.25, 0.35].map(percent)")
        self.assertEqual(texts, [f"{12.5:.0f}%", f"{37.5:.0f}%", f"{6.25:.1f}%", f"{0.35:.1f}%"])

    def test_a_stored_profiles_set_of_counters_has_columns(self) -> None:
        page = self.open("recorded-uncoalesced-faulty")
        expect(page.locator("#kernels th")).to_contain_text(["Global load sectors"])
        expect(page.locator("#unmeasured")).to_contain_text("--exact counts only kernels")
        expect(page.locator("#timeline")).to_contain_text("but not when each one ran")

    def test_a_step_of_pytorch_shows_the_line_that_waits_and_the_idle_time(self) -> None:
        page = self.open("recorded-torch-item")
        expect(page.locator("#kernels tbody tr").first).to_contain_text("torch_faults.py:67")
        page.locator("#steps tbody button").first.click()
        painted = [it["text"] for it in page.evaluate("painted")]
        self.assertIn("wait for the GPU, torch_faults.py:71 in step", painted)
        self.assertTrue(any("the host's own work" in text for text in painted), painted)

    def test_one_stall_counter_is_not_called_the_main_reason(self) -> None:
        page = self.open("recorded-torch-exact")
        expect(page.locator("#summary")).not_to_contain_text("not collected in this run")
        page.locator("#kernels tbody button").first.click()
        expect(page.locator("#main-stall")).to_contain_text("Largest of the stall reasons")
        expect(page.locator("#main-stall")).to_contain_text("18%")
        expect(page.locator(".counter", has_text="DRAM read")).to_have_count(1)
