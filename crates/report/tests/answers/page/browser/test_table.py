"""The table of kernels, and a kernel's panel."""

from harness import PageTest, box, middle
from playwright.sync_api import expect


class Table(PageTest):
    def test_a_heading_sorts_the_table_either_way(self) -> None:
        page = self.open("small")
        names = page.locator("#kernels tbody .name")
        expect(names).to_have_text(["blur", "copy host to device", "scale<float>", "step"])
        page.get_by_role("button", name="Total time").click()
        expect(names).to_have_text(["scale<float>", "copy host to device", "blur", "step"])
        page.get_by_role("button", name="Kernel", exact=True).click()
        expect(names).to_have_text(["blur", "copy host to device", "scale<float>", "step"])

    def test_the_table_says_how_each_value_is_known(self) -> None:
        blur = self.open("small").locator("#kernels tbody tr").first
        expect(blur.get_by_title("exact").nth(1)).to_have_text("2.00 ms")
        expect(blur.get_by_title("sampled")).to_contain_text(["~3.00 GB", "~75%"])

    def test_keys_alone_search_and_open_a_kernel(self) -> None:
        page = self.open("small")
        page.keyboard.press("/")
        page.keyboard.type("BLUR memory")
        expect(page.locator("#kernels tbody .name")).to_have_text(["blur"])
        row = page.locator("#kernels tbody button")
        page.keyboard.press("ArrowDown")
        expect(row).to_be_focused()
        page.keyboard.press("Enter")

        detail = page.get_by_role("dialog")
        for text in [
            "3.00 TB/s",
            "Bound by memory",
            "L2 hit rate",
            "this chip cannot sample it",
            "50% of calls",
            "64 of 64 warps per SM",
            "blur.cu:12",
            "long scoreboard 75%",
        ]:
            expect(detail).to_contain_text(text)
        expect(detail.locator(".charts svg").first).to_be_visible()
        page.keyboard.press("Escape")
        expect(detail).to_be_hidden()
        expect(row).to_be_focused()
        page.keyboard.press("ArrowUp")
        expect(page.get_by_role("searchbox")).to_be_focused()

    def test_rough_values_and_bounds_have_their_marks_and_a_key(self) -> None:
        page = self.open("doubts")
        expect(page.locator("#kernels tbody tr")).to_contain_text(["~20%", "?20%", "<36%", "*?20%"])
        expect(page.locator("#kernels .key")).to_contain_text("? rough: it may be off by over 10%")
        expect(page.locator("#unmeasured")).to_contain_text("Tensor active in 1 row")
        page.locator("#kernels tbody button", has_text="rough").click()
        expect(page.get_by_role("dialog")).to_contain_text("± 4.0% (90%)")

    def test_each_row_has_its_main_line(self) -> None:
        page = self.open("flame")
        expect(page.locator("#kernels tbody tr").first).to_contain_text("model.py:7")
        page.locator("#kernels tbody button").first.click()
        expect(page.get_by_role("dialog")).to_contain_text("attention > linear")

    def test_a_set_has_columns_with_the_main_stall_first_and_none_twice(self) -> None:
        headings = self.open("crowded").locator("#kernels th").all_inner_texts()
        states = [it for it in headings if it.startswith("Warps in")]
        self.assertEqual(len(states), 7)
        self.assertLess(states.index("Warps in long scoreboard"), states.index("Warps in barrier"))
        self.assertIn("L2 hit rate", headings)
        self.assertEqual(len(headings), len(set(headings)))

    def test_names_and_headings_stay_in_view(self) -> None:
        page = self.open("crowded", width=900)
        page.get_by_role("button", name="Show more (").click()
        scroller = page.locator("#kernels .scroll")
        scroller.scroll_into_view_if_needed()
        scroller.evaluate("it => it.scrollTo(1e4, 1e4)")
        self.assertTrue(scroller.evaluate("it => it.scrollLeft > 300 && it.scrollTop > 50"))
        expect(page.locator("#kernels th").last).to_be_in_viewport(ratio=0.9)
        expect(page.locator("#kernels tbody .name").last).to_be_in_viewport(ratio=0.9)

    def test_long_names_are_shown_whole(self) -> None:
        page = self.open("crowded", width=900)
        name = page.locator("#kernels tbody .name", has_text="_01_")
        own, cell = box(name), box(name.locator("xpath=ancestor::td"))
        self.assertLessEqual(own["x"] + own["width"], cell["x"] + cell["width"])
        self.assertGreater(own["height"], 25)

    def test_search_finds_shapes_lines_and_findings(self) -> None:
        page = self.open("crowded")
        for words, count in [("2048x256", 1), ("2048 × 256", 1), ("bound by memory", 2)]:
            page.get_by_role("searchbox").fill(words)
            expect(page.locator("#kernels tbody .name")).to_have_text(["stream"] * count)
        page = self.open("steps", "#search=train.py:22")
        expect(page.locator("#kernels tbody button")).to_contain_text(["second"])
        page.get_by_role("searchbox").fill("waits for the host")
        expect(page.locator("#kernels .finding")).to_contain_text("The GPU waits for the host")

    def test_hiding_the_sorted_column_sorts_by_total_time(self) -> None:
        page = self.open("small")
        page.get_by_label("Every counter").check()
        page.get_by_role("button", name="DRAM read").click()
        page.get_by_label("Every counter").uncheck()
        expect(page.locator("[aria-sort=descending]")).to_have_text("Total time")
        expect(page.locator("#kernels tbody .name").first).to_have_text("blur")


class Panel(PageTest):
    def test_counters_are_grouped_in_plain_words_with_the_main_stall_first(self) -> None:
        panel = self.open("crowded", "#kernel=big+132x256").get_by_role("dialog")
        expect(panel.locator("#main-stall")).to_contain_text("Main stall reason: Waiting for data")
        expect(panel.locator("#main-stall")).to_contain_text("~30%")
        topics = panel.locator(".topic th:first-child")
        expect(topics).to_contain_text(["What the warps were doing", "Memory", "Compute"])
        expect(panel.locator(".counter").first).to_contain_text("long_scoreboard")
        read = panel.locator(".counter", has_text="DRAM read")
        expect(read).to_have_count(1)
        expect(read).to_contain_text("dram_read_bytes, dram__bytes_read.sum")

    def test_a_row_shows_its_own_part_of_a_saving_and_names_the_other_rows(self) -> None:
        # At 90% of the peak, a tenth of 4 ms and of 16 ms could go.
        finding = self.open("crowded", "#kernel=stream+2048x256").locator("dialog .finding")
        expect(finding.locator(".saving")).to_contain_text("400 µs")
        expect(finding.locator(".saving")).to_contain_text("0.4% of GPU time")
        expect(finding).to_contain_text("Together with 4096 × 256, up to 2.00 ms")

    def test_a_double_click_opens_it_and_only_a_whole_click_outside_closes_it(self) -> None:
        page = self.open("crowded")
        panel = page.get_by_role("dialog")
        page.mouse.dblclick(*middle(page.locator("#kernels tbody .name").first))
        expect(panel).to_be_visible()
        page.mouse.move(*middle(page.locator("#detail-title")))
        page.mouse.down()
        page.mouse.move(100, 300, steps=3)
        page.mouse.up()
        expect(panel).to_be_visible()
        page.mouse.click(100, 300)
        expect(panel).to_be_hidden()

    def test_scrolling_in_it_leaves_the_page_where_it_is(self) -> None:
        page = self.open("crowded", "#kernel=big+132x256")
        for x in [100, 1000, 1000]:
            page.mouse.move(x, 400)
            page.mouse.wheel(0, 20_000)
        page.wait_for_function("document.querySelector('dialog').scrollTop > 0")
        page.wait_for_timeout(300)
        self.assertEqual(page.evaluate("scrollY"), 0)
