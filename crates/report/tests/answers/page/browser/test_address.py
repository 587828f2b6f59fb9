"""What the reader has chosen is in the address."""

import html
import re

from harness import FOLDER, PageTest
from playwright.sync_api import expect


class Address(PageTest):
    def test_an_open_kernel_survives_reloading_and_back_closes_it(self) -> None:
        page = self.open("crowded")
        page.locator("#kernels tbody button", has_text="2048").click()
        page.reload()
        expect(page.get_by_role("dialog")).to_contain_text("grid 2048")
        page.go_back()
        expect(page.get_by_role("dialog")).to_be_hidden()
        expect(page.locator("#kernels tbody tr")).to_have_count(15)
        page.go_forward()
        expect(page.locator("#detail-title")).to_have_text("stream")
        page.keyboard.press("Escape")
        expect(page).not_to_have_url(re.compile("kernel="))

    def test_a_copied_address_has_the_search_the_sort_and_the_view(self) -> None:
        page = self.open("crowded")
        page.get_by_role("searchbox").press_sequentially("stream")
        page.get_by_role("button", name="Total time").click()
        page.get_by_role("button", name="Zoom in").click()
        expect(page).to_have_url(re.compile("view="))

        copy = self.open("crowded", page.url[page.url.index("#") :])
        expect(copy.get_by_role("searchbox")).to_have_value("stream")
        expect(copy.locator("#kernels tbody tr")).to_contain_text(["2048", "4096"])
        expect(copy.locator("#timeline [role=status]")).to_have_text("40.0 ms from 30.0 ms")
        expect(copy.locator("canvas")).to_be_in_viewport()

    def test_back_undoes_a_whole_search_at_once(self) -> None:
        page = self.open("crowded")
        page.get_by_role("searchbox").press_sequentially("speck")
        expect(page).to_have_url(re.compile("search=speck"))
        page.go_back()
        expect(page.get_by_role("searchbox")).to_have_value("")
        expect(page.locator("#kernels tbody tr")).to_have_count(15)

    def test_an_address_that_means_nothing_shows_the_whole_page(self) -> None:
        page = self.open("crowded", "#kernel=gone&sort=x&view=9e99-NaN&finding=77&at=%27%5D&%")
        expect(page.get_by_role("dialog")).to_be_hidden()
        expect(page.locator("#kernels tbody .name").first).to_have_text("big")
        expect(page.locator("#timeline [role=status]")).to_contain_text("100 ms from")

    def test_in_a_notebooks_frame_it_works_and_leaves_the_history_alone(self) -> None:
        inner = html.escape((FOLDER / "small.html").read_text())
        frame = f'<meta charset=utf-8><iframe width=1200 height=800 srcdoc="{inner}"></iframe>'
        (FOLDER / "notebook.html").write_text(frame)
        page = self.open("notebook")
        steps, report = page.evaluate("history.length"), page.frame_locator("iframe")
        report.get_by_role("link", name="Kernels").click()
        report.locator("#kernels tbody button").first.click()
        expect(report.locator("#detail-title")).to_have_text("blur")
        self.assertEqual(page.evaluate("history.length"), steps)
