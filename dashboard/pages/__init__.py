"""One file a page, listed here in the order of the navigation."""

from dashboard.pages import (
    account,
    alerts,
    case,
    changes,
    data,
    kpis,
    members,
    new_project,
    overview,
    patterns,
    process,
    projects,
    quality,
    work,
)

PAGES = (
    projects.PAGE,
    overview.PAGE,
    case.PAGE,
    work.PAGE,
    changes.PAGE,
    patterns.PAGE,
    process.PAGE,
    quality.PAGE,
    alerts.PAGE,
    data.PAGE,
    kpis.PAGE,
    new_project.PAGE,
    members.PAGE,
    account.PAGE,
)
