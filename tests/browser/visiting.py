"""Moving about the dashboard as a user does."""

from tests.team import PASSWORD


def settle(page):
    """Wait until the page shown is the one in the address."""
    page.wait_for_function("document.body.dataset.drawn === location.pathname + location.search")


def visit(page, url):
    page.goto(url)
    settle(page)


def click(page, locator):
    """Follow a link within the dashboard."""
    locator.click()
    settle(page)


def follow(page, name, within="body"):
    click(page, page.locator(within).get_by_role("link", name=name, exact=True))


def choose(page, menu, item):
    page.locator(f"[data-menu={menu}]").click()
    click(page, page.get_by_role("menuitem", name=item))


def tooltip_of(page, locator):
    page.mouse.move(0, 0)
    locator.hover()
    return page.get_by_role("tooltip").inner_text()


def pick(page, label, option):
    page.get_by_role("textbox", name=label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def confirm(page):
    page.locator("dialog .danger").click()


def sign_in(page, name):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    page.wait_for_url(lambda url: "/login" not in url)
