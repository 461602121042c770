"""How the cases ended that are no longer forecast."""

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.ui.components import badge, figure_head, table
from dashboard.ui.day_words import write_chance
from dashboard.ui.wording import MISSING, count_of, write_time
from pipeline.analysis.triage import has_due
from pipeline.kpis import Kpi, YesNo


def ending_sentence(context: PageContext, left: pd.DataFrame) -> str:
    kpi, ended = context.kpi, left[left["ended_at"].notna()]
    judged = ended[ended["went_wrong"].notna()]
    wrong, (well, badly) = judged[judged["went_wrong"] > 0], _verdicts(kpi)
    sentences = []
    if len(ended):
        verdict = f": {len(judged) - len(wrong):,} {well.lower()}, and {len(wrong):,} {badly.lower()}"
        sentences.append(f"{count_of(len(ended))} ended{verdict * bool(len(judged))}.")
    if len(wrong):
        already, warned = (int((wrong["status"] == status).sum()) for status in ("over", "heading"))
        sentences.append(
            f"Of those {len(wrong):,}, {already:,} already had in the earlier run, and {warned:,} were flagged."
        )
    if lost := len(left) - len(ended):
        sentences.append(f"{count_of(lost)} left without an ending in the log.")
    return " ".join(sentences)


def ending_table(context: PageContext, left: pd.DataFrame) -> html.Div:
    kpi, (well, badly) = context.kpi, _verdicts(context.kpi)

    def row(case: pd.Series) -> html.Tr:
        if pd.isna(case["ended_at"]):
            result = html.Span("No ending in the log", className="note")
        elif pd.isna(case["went_wrong"]):
            result = html.Span(MISSING if pd.isna(case["actual_label"]) else context.outcome(case["actual_label"]))
        else:
            result = badge(badly, "worse") if case["went_wrong"] else badge(well, "better")
        was = context.outcome(case["label"]) if kpi.classes else write_chance(case, over="Certain")
        cells = [
            html.Td(html.A(case["case_id"], href=context.selection.link_to_case(case["case_id"])), className="strong"),
            html.Td(MISSING if pd.isna(case["last_activity"]) else context.names.activity(case["last_activity"])),
            html.Td(write_time(case["ended_at"], context.timezone), className="figure"),
            html.Td(was, className="figure"),
            html.Td(result, className="fill"),
        ]
        return html.Tr(cells, className="case")

    before = "Predicted" if kpi.classes else "Chance of a miss"
    head = ["Case", "Last activity", figure_head("Ended"), figure_head(before, "In the earlier run."), "How it ended"]
    return table(head, [row(case) for _, case in left.iterrows()])


def _verdicts(kpi: Kpi) -> tuple[str, str]:
    if isinstance(kpi, YesNo) and not has_due(kpi):
        return "Went well", "Went wrong"
    target = "deadline" if has_due(kpi) else "target"
    return f"Met the {target}", f"Missed the {target}"
