"""One file a page, listed here in the order of the navigation."""

from dashboard.pages import case, data, kpis, new_project, overview, patterns, projects

PAGES = (
    projects.PAGE,
    overview.PAGE,
    case.PAGE,
    patterns.PAGE,
    data.PAGE,
    kpis.PAGE,
    new_project.PAGE,
)
