"""The card around a case's timeline."""

from dash import html

from dashboard.components import card, switch
from dashboard.figures.theme import graph
from dashboard.figures.timeline import Timeline
from dashboard.site import Scene
from pipeline.views.story import Story

AXES = {"time": "By time", "order": "By order"}


def timeline_card(scene: Scene, story: Story) -> html.Section:
    selection = scene.selection
    timeline = Timeline(story, scene.kpi, scene.part.info.timezone, selection.view, selection.axis == "time")
    return card(
        "Timeline",
        graph(timeline.figure(), id="timeline-figure"),
        help="The case's events, and below them the forecast as it stood after each. Drag to zoom; double-click to reset.",
        controls=switch("Axis", AXES, selection.axis, lambda axis: selection.link(axis=axis)),
        id="timeline",
    )
