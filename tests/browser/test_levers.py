"""Naming a lever and removing it: with the network cut, pressed twice, and pressed again from a stale page."""

from playwright.sync_api import expect

from tests.browser.test_repeats_and_failures import (
    CALLBACKS,
    Control,
    changes_between,
    click_twice,
    cut,
    rows_of,
    steps,
    unfolding,
    use,
)
from tests.browser.visiting import pick, visit
from tests.exports import do_jobs

STEP = "Request documents"


def test_a_lever_is_added_once_and_removed_once(browser, serve, loans):
    naming = steps(unfolding("Name a lever yourself"), lambda page: pick(page, "Step", STEP))
    add = Control("add-lever", "/levers", "Add and retrain", {}, naming)
    remove = Control("change-lever", "/levers", f"Remove {STEP}", {}, confirm="Remove")
    with browser.new_context() as first, browser.new_context() as second:
        page, stale, address = first.new_page(), second.new_page(), serve(loans) + "/levers"
        for control, cards in ((add, 1), (remove, 0)):
            for one in (page, stale):
                visit(one, address)
                control.fill(one)
            before = rows_of(loans)
            cut(page)
            use(page, control)
            expect(page.locator("#failure")).to_contain_text("may not have been done")
            page.unroute(CALLBACKS)
            page.wait_for_timeout(650)
            use(page, control, click_twice), use(stale, control)
            assert changes_between(before, rows_of(loans)) == {"jobs": (0, 1)}
            expect(page.locator("#active-jobs")).to_be_visible()
            do_jobs(loans)
            expect(page.locator("#active-jobs")).to_have_count(0)
            expect(page.locator(".lever")).to_have_count(cards)
