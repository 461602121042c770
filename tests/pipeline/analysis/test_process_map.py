"""The process map against plain pandas."""

import networkx
import pytest

from pipeline.analysis.cases import Cases
from pipeline.analysis.filters import Filters
from pipeline.analysis.process_map import END, START, ProcessMap
from pipeline.logs.simulator import CANCELLED
from tests.raw_logs import DAY
from tests.workspaces import part_of

MORTGAGES = Filters(attribute=("Loan type",), value=("Mortgage",))


def named_edges(process):
    names = dict(process.nodes["activity"]) | {START: "start", END: "end"}
    return process.edges.assign(source=process.edges["source"].map(names), target=process.edges["target"].map(names))


@pytest.mark.parametrize("shown", [50, 6])
def test_the_map_counts_and_times_what_directly_follows_among_the_shown_activities(raw, shown):
    process = ProcessMap.of(Cases(raw.forecast_set), shown, paths=150)
    events = raw.events[raw.events["activity"].isin(process.nodes["activity"])]
    after = events.groupby("case")[["activity", "start"]].shift(-1)
    moves = events.assign(to=after["activity"], days=((after["start"] - events["end"]) / DAY).clip(lower=0)).dropna(
        subset="to"
    )
    by_move, once = moves.groupby(["activity", "to"]), moves.drop_duplicates(["case", "activity", "to"])
    edges = named_edges(process).dropna().set_index(["source", "target"])
    assert edges["times"].to_dict() == by_move.size().to_dict()
    assert edges["finished"].to_dict() == by_move["case"].nunique().to_dict()
    assert edges["days"].to_dict() == pytest.approx(by_move["days"].mean().to_dict())
    durations = once["case"].map(raw.cases["days"]).groupby([once["activity"], once["to"]])
    assert edges["value"].to_dict() == pytest.approx(durations.mean().to_dict())

    nodes, lengths = process.nodes.set_index("activity"), (events["end"] - events["start"]) / DAY
    assert nodes["times"].to_dict() == events["activity"].value_counts().to_dict()
    assert nodes["finished"].to_dict() == events.groupby("activity")["case"].nunique().to_dict()
    assert nodes["days"].to_dict() == pytest.approx(lengths.groupby(events["activity"]).mean().to_dict())
    assert process.total_days == pytest.approx(raw.cases["days"].sum())


def test_filters_choose_the_running_cases_and_the_finished_ones(raw_demo):
    cases = Cases(raw_demo.forecast_set, filters=MORTGAGES)
    process, running = ProcessMap.of(cases, 6), cases.query("FROM chosen")
    at_risk = running[running["status"] != "ok"]["last_activity"].value_counts()
    assert list(process.nodes["at_risk"]) == list(at_risk.reindex(process.nodes["activity"], fill_value=0))
    assert process.nodes["cases"].sum() + process.hidden_cases == len(running)
    assert process.finished_cases == raw_demo.events.query("`Loan type` == 'Mortgage'")["case"].nunique()
    large = Cases(raw_demo.forecast_set, filters=Filters(attribute=("Amount",), value=("50000..",)))
    assert ProcessMap.of(large).finished_cases == raw_demo.events.query("Amount >= 50000")["case"].nunique()
    nobody = Filters(attribute=("Loan type",), value=("Boat",))
    assert ProcessMap.of(Cases(raw_demo.forecast_set, filters=nobody)).nodes.empty


@pytest.mark.parametrize("shown", [1, 2, 9, 21])
def test_however_thin_every_activity_lies_between_start_and_end_and_the_kpi_s_own_is_there(demo_workspace, shown):
    process = ProcessMap.of(Cases(part_of(demo_workspace, f"occurs:{CANCELLED}")), shown, paths=1)
    graph = networkx.DiGraph(zip(process.edges["source"], process.edges["target"], strict=True))
    assert networkx.descendants(graph, START) & networkx.ancestors(graph, END) == set(range(shown))
    assert len(process.edges) < process.all_paths or shown <= 2
    assert list(process.nodes.query("is_own")["activity"]) == [CANCELLED]


def test_a_case_s_path_is_on_the_map_even_if_no_finished_case_took_it(raw_demo):
    path = ("Submit application", "Grant better terms", "Submit application", "Grant better terms")
    edges = named_edges(ProcessMap.of(Cases(raw_demo.forecast_set), 4, path=path))
    assert edges[edges["step"] > 0].sort_values("step")["target"].tolist() == list(path[:3])
