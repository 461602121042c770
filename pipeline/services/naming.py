"""Use case: give the log's activities, columns and values business names, and link cases to their source system."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from pipeline.analysis.log_profile import LogProfile
from pipeline.core.errors import InputError
from pipeline.core.names import Names
from pipeline.services.alerts.conditions import Condition
from pipeline.workspace import Run, Workspace
from pipeline.workspace.records import Project

LONGEST_NAME, LONGEST_LINK = 100, 2000
CASE = "{case}"


class Renaming(NamedTuple):
    """From names in the log to new business names. An empty one takes the log's name back."""

    activities: dict[str, str]
    columns: dict[str, str]
    values: dict[str, dict[str, str]]


def rename(workspace: Workspace, run: Run, renaming: Renaming, log: LogProfile) -> None:
    """Change some names and keep the others. The titles of alert rules follow."""
    project = workspace.project_by_id(run.project_id)
    workspace.name_store.change_names(project, lambda names: _renamed(names, renaming, log))
    names = workspace.name_store.names(project)
    for rule in workspace.alert_store.rules(project):
        condition = Condition(**rule.condition)
        with suppress(InputError):  # A retraining has dropped its KPI.
            kpi = workspace.forecast_set(run, condition.kpi).info.kpi
            workspace.alert_store.retitle_rule(rule, condition.title(kpi, names))


def _renamed(names: Names, renaming: Renaming, log: LogProfile) -> Names:
    activities = _merged(names.activities, renaming.activities, log.activities)
    columns = _merged(names.columns, renaming.columns, log.columns)
    values = {
        column: _merged(names.values.get(column, {}), renaming.values.get(column, {}), log.values_of(column))
        for column in (*log.columns, *names.values, *renaming.values)
    }
    renamed = [*activities, *columns]

    def kept_whole(known: Iterable[str]) -> dict[str, str]:
        # Otherwise a new name for "Offer" would show in "Offer sent".
        return {name: name for name in known if any(part in name for part in renamed)}

    values = {column: kept_whole(log.values_of(column)) | named for column, named in values.items()}
    return Names(
        activities=kept_whole(log.activities) | activities,
        columns=kept_whole(log.columns) | columns,
        values={column: named for column, named in values.items() if named},
    )


def _merged(stored: dict[str, str], typed: dict[str, str], known: Iterable[str]) -> dict[str, str]:
    typed = {name: " ".join(text.replace("\0", " ").split()) for name, text in typed.items()}
    merged = {name: text for name, text in (stored | typed).items() if text and text != name}
    uses = Counter(merged.get(name, name) for name in {*known, *merged})
    for name, text in typed.items():
        if len(text) > LONGEST_NAME:
            raise InputError(f"The name for {name!r} has {len(text):,} characters. Shorten it to {LONGEST_NAME}.")
        if uses[text or name] > 1:
            raise InputError(f"Two things would be called {text or name!r}. Give each a name of its own.")
    return merged


def set_case_link(workspace: Workspace, project: Project, template: str) -> None:
    """An empty template removes the link."""
    template = template.strip()
    if template and not _is_case_link(template):
        raise InputError(
            f"Write the address of a case with {CASE} for its id, such as https://erp.example.com/orders/{CASE}."
        )
    workspace.name_store.set_case_link(project, template)


def link_to_source(template: str, case_id: str) -> str:
    return template.replace(CASE, quote(case_id, safe=""))


def _is_case_link(template: str) -> bool:
    try:
        parts = urlsplit(template)
    except ValueError:
        return False
    # An id in the host would let the log choose where a click leads.
    has_host = parts.scheme in ("http", "https") and bool(parts.hostname) and CASE not in parts.netloc
    return has_host and CASE in template and template.isprintable() and len(template) <= LONGEST_LINK
