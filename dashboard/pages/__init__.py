"""One file a page, listed here in the order of the navigation."""

from dashboard.frame.page import in_group
from dashboard.pages import account, members, patterns, process, projects, quality
from dashboard.pages.alerts import page as alerts
from dashboard.pages.case import page as case
from dashboard.pages.causes import finished
from dashboard.pages.causes import page as causes
from dashboard.pages.data import names
from dashboard.pages.data import page as data
from dashboard.pages.levers import page as levers
from dashboard.pages.outlook import page as outlook
from dashboard.pages.overview import page as overview
from dashboard.pages.results import page as results
from dashboard.pages.setup import kpis, new_project
from dashboard.pages.today import changes
from dashboard.pages.today import page as today

PAGES = (
    projects.PAGE,
    new_project.PAGE,
    *in_group("Act", today.PAGE, today.WORK_LIST, changes.PAGE, overview.PAGE, case.PAGE, outlook.PAGE),
    *in_group("Understand", causes.PAGE, finished.PAGE, levers.PAGE, patterns.PAGE, process.PAGE),
    *in_group("Trust", quality.PAGE, results.PAGE),
    *in_group("Set up", data.PAGE, kpis.PAGE, names.PAGE, alerts.PAGE, members.PAGE, account.PAGE),
)
