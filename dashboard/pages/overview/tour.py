"""The overview, explained on a first visit. The browser remembers the step: see assets/tour.js."""

from dash import html

from dashboard.ui.components import attributes

STEPS = (
    "The tiles say how many cases are open, and how many are heading for trouble.",
    "Each bar is a fact that moves the forecasts: right raises them, left lowers them, and darker means more cases.",
    "Click a bar, or add a filter, to see only those cases. Filters combine, and the address keeps them.",
    "Cases that are heading for trouble come first. Click one to see why its forecast is what it is.",
)


def tour() -> html.Aside:
    steps = [html.P([html.B(f"{number} of {len(STEPS)}"), text]) for number, text in enumerate(STEPS, start=1)]
    buttons = [
        html.Button("Next", className="button primary", **attributes(data_tour="next")),
        html.Button("Close the tour", className="button", **attributes(data_tour="close")),
    ]
    return html.Aside([*steps, *buttons], id="tour", **attributes(aria_label="Tour"))


def tour_button() -> html.Button:
    return html.Button("Tour", className="button quiet", **attributes(data_tour="start"))
