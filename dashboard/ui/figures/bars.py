"""Influencers as bars. They are links and text, not a drawing, so that a keyboard and a screen reader reach them."""

from collections.abc import Sequence
from dataclasses import dataclass

from dash import html

from dashboard.ui.components import attributes
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import tone
from pipeline.kpis import Kpi


@dataclass(frozen=True)
class Bar:
    label: str
    effect: float
    tip: str
    href: str | None = None
    note: str = ""
    darkness: float = 0.7
    """From 0 to 1."""
    is_derived: bool = False
    is_chosen: bool = False
    is_grey: bool = False


def stage_bar(effect: float, href: str | None, note: str = "") -> Bar:
    meaning = "The step, the age, the weekday and all else that only says how far things have come, taken together."
    tip = meaning + " Click to see each." * bool(href)
    return Bar("Where things stand (step, age, weekday)", effect, tip, href, note, is_grey=True)


def effect_bars(kpi: Kpi, bars: Sequence[Bar]) -> list[html.A]:
    """Return a row for each bar: right raises the KPI and left lowers it."""
    left = max([0, *(-bar.effect for bar in bars)])
    span = left + max([0, *(bar.effect for bar in bars)]) or 1

    def row(bar: Bar) -> html.A:
        shape = {
            "--zero": f"{left / span:.2%}",
            "--from": f"{(left + min(bar.effect, 0)) / span:.2%}",
            "--length": f"{abs(bar.effect) / span:.2%}",
            "--darkness": f"{bar.darkness:.0%}",
        }
        cells = [
            html.Span(bar.label, className="label derived" if bar.is_derived else "label"),
            html.Span(className="track", style=shape),
            html.Span(kpi.write_change(bar.effect), className="effect"),
            html.Span(bar.note, className="count") if bar.note else None,
        ]
        look = "stage neutral" if bar.is_grey else tone(kpi, bar.effect)
        marks = attributes(data_tip=bar.tip, aria_current="true" if bar.is_chosen else None)
        return html.A(cells, href=bar.href, tabIndex=0, className=f"bar {look}", **marks)

    return [row(bar) for bar in bars]


def direction_legend(kpi: Kpi) -> list[html.Span]:
    def key(text: str, sign: int) -> html.Span:
        verdict = "" if kpi.classes else f" ({tone(kpi, sign)})"
        return html.Span(text + verdict, className=f"key {tone(kpi, sign)}", title=f"{text} {words(kpi).subject()}")

    return [key("Lowers", -1), key("Raises", 1)]


def counted_bars(kpi: Kpi, bars: Sequence[Bar], title: str = "Influencer", statistic: str = "Mean") -> html.Div:
    """Return bars whose notes count cases, under a row of headings."""
    head = html.Div([html.Span(text) for text in (title, "", f"{statistic} effect", "Cases")], className="bar head")
    return html.Div([head, *effect_bars(kpi, bars)], className="bars counted")
