"""The card that says what a row of the file is, with the controls that belong to that shape."""

from dash import html

from dashboard.frame.fields import Field, row, select, select_several
from dashboard.pages.setup.preview import FilePreview
from dashboard.ui.components import Children, card
from pipeline.logs.options import SHAPES, Shape

MEANINGS: dict[Shape, str] = {
    "events": "Each row is something that was done in a case.",
    "changes": "Changes of the status are the steps. Other fields describe the case as it was at each step.",
    "intervals": "Each row is a stay in a status, which counts as reached when the stay begins.",
    "cases": "Each date of a case becomes a step, named after its column.",
}
ROLE_LABELS: dict[Shape, dict[str, str]] = {
    "changes": {"case": "Case id", "activity": "New value", "timestamp": "Time", "resource": "Resource"},
    "intervals": {"case": "Case id", "activity": "Status", "timestamp": "From", "resource": "Resource"},
    "cases": {"case": "Case id"},
}
"""The roles that each shape has, apart from a list of events, which has them all."""


def shape_card(reading: Field, seen: FilePreview) -> html.Section:
    shape, columns = seen.options.shape or "events", list(seen.rows.columns)

    def guessed(option: str) -> Field:
        return reading[option].guessed(getattr(seen.options, option))

    controls: list[Children] = [select("Shape", reading["shape"].guessed(shape), SHAPES)]
    if types := seen.choices["object_type"]:
        controls.append(
            select("Object type", guessed("object_type"), types, description="Which objects are the cases?")
        )
    if shape == "changes":
        controls += [
            select("Field", guessed("field"), columns, optional=True, description="The column of what changed"),
            select("Status field", guessed("status_field"), seen.choices["status_field"])
            if seen.options.field
            else None,
            select("Old value", guessed("old_value"), columns, optional=True),
            select("Created", guessed("created"), seen.choices["milestones"], optional=True),
        ]
    elif shape == "intervals":
        controls.append(select("Until", guessed("interval_end"), seen.choices["milestones"], optional=True))
    elif shape == "cases":
        controls.append(select_several("Milestones", guessed("milestones"), seen.choices["milestones"], redraws=True))
    if shape != "events":
        why = "Left out, so that it cannot give the outcome away"
        controls.append(
            select_several("Present state", guessed("present_state"), columns, redraws=True, description=why)
        )
    return card("The table's shape", html.P(MEANINGS[shape], className="note"), row(*controls), id="shape")


def column_labels(seen: FilePreview) -> dict[str, str]:
    """Return what the shape makes of the columns that have no role."""
    options = seen.options
    labels = {
        options.field: "Field",
        options.old_value: "Old value",
        options.created: "Created",
        options.interval_end: "Until",
    }
    for names, label in ((options.milestones, "Milestone"), (options.present_state, "Left out")):
        labels.update((name, label) for name in names or ())
    return {name: label for name, label in labels.items() if name and options.shape != "events"}
