"""The card around a case's timeline."""

from dash import html

from dashboard.components import card, switch
from dashboard.figures.theme import graph
from dashboard.figures.timeline import Timeline
from dashboard.panels.case_segments import Colouring
from dashboard.site import Scene
from pipeline.views.story import Story

AXES = {"time": "By time", "order": "By order"}


def timeline_card(scene: Scene, story: Story) -> html.Section:
    selection = scene.selection
    timeline = Timeline(story, scene.kpi, scene.part.info.timezone, selection.view, selection.axis == "time")
    figure, colouring = timeline.figure(), Colouring.of(scene, story)
    axes = switch("Axis", AXES, selection.axis, lambda axis: selection.link(axis=axis))
    return card(
        "Timeline",
        *(colouring.explanation() if colouring else ()),
        graph(colouring.paint(figure, timeline) if colouring else figure, id="timeline-figure"),
        help="The case's events, and below them the forecast after each. Drag to zoom; double-click to reset.",
        controls=[colouring and colouring.switch(), axes],
        id="timeline",
    )
