"""One file a page, listed here in the order of the navigation."""

from dashboard.pages import case, overview, patterns, projects

PAGES = (
    projects.PAGE,
    overview.PAGE,
    case.PAGE,
    patterns.PAGE,
)
