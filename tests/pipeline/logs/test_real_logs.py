"""Public logs, read with no options, against their published counts."""

import functools

import pytest

from pipeline.core.errors import InputError
from pipeline.logs.endings import learn_endings, mark_endings
from pipeline.logs.reading import ReadOptions, read_log
from tests.pipeline.logs.forms import assert_same_log

XES = "case:concept:name / concept:name / time:timestamp"
DISCO = "Case ID / Activity / Complete Timestamp"
APROMORE = "case id / activity / completion time"
LOGS = {
    "helpdesk.csv.gz": (4580, 21_348, DISCO),
    "bpic2012.xes.gz": (13_087, 262_200, XES),
    "bpic2013_incidents.xes.gz": (7554, 65_533, XES),
    "bpic2013_incidents_vinst.csv.gz": (7554, 65_533, "SR Number / Activity / Change Date+Time"),
    "road_traffic_fines.xes.gz": (150_370, 561_470, XES),
    "bpic2015_1.xes.gz": (1199, 52_217, XES),
    "bpic2017_w.csv.gz": (30_276, 240_854, "case_id / activity / end_time"),
    "bpic2017_sample.csv.gz": (1878, 23_941, DISCO),
    "bpic2020_domestic.xes.gz": (10_500, 56_437, XES),
    "bpic2011_hospital.xes.gz": (1143, 150_291, XES),
    "sepsis.xes.gz": (1050, 15_214, XES),
    "hospital_billing.csv.gz": (100_000, 451_359, "case_id / activity / timestamp"),
    "bac_sample.csv.gz": (2854, 18_822, "REQUEST_ID / ACTIVITY / END_DATE"),
    "servicenow_incidents.csv.gz": (20_769, 119_998, "number / incident_state / sys_updated_at"),
    "purchasing_example.csv.gz": (608, 9119, DISCO),
    "shapes/apromore_dates.csv": (2, 13, APROMORE),
    "shapes/apromore_dates.xlsx": (2, 13, APROMORE),
    "shapes/apromore_delimiters.csv": (2, 3, APROMORE),
    "shapes/apromore_encoding.csv": (2, 5, "מספר הזמנcase idה / סטactivityטוס / timestamp"),
    "shapes/apromore_test.xlsx": (29, 100, "Case ID (Sequence ID) / Activity (Document type text) / Timestamp2"),
    "shapes/apromore_procure_to_pay.xes.gz": (608, 18_238, XES),
    "shapes/bupar_patients.csv": (500, 5442, "patient / handling / time"),
    "shapes/celonis_pizza_event.csv": (1826, 15_809, "CASE_ID / ACTIVITY_EN / EVENTTIME"),
    "shapes/disco_callcenter.csv": (3885, 7548, "Case ID / Activity / End Date"),
    "shapes/disco_export_sepsis.csv": (1050, 15_214, DISCO),
    "shapes/pm4py_interval.csv": (1266, 8109, XES),
    "shapes/pm4py_mobis_snippet.csv": (118, 464, "case / activity / end"),
    "shapes/pm4py_receipt.csv": (1434, 8577, XES),
    "shapes/pm4py_repair_example.xes.gz": (1104, 11_855, XES),
    "shapes/pm4py_running_example.csv": (6, 42, XES),
    "shapes/pm4py_running_example.parquet": (6, 42, XES),
    "shapes/pm4py_running_example.xes": (6, 42, XES),
}


@pytest.fixture(scope="module")
def read(real_logs):
    return functools.cache(lambda name: read_log(real_logs / name))


@pytest.mark.parametrize("name", LOGS)
def test_cases_rows_and_roles(read, name):
    report = read(name).report
    assert (report.cases, report.rows, " / ".join(list(report.columns.values())[:3])) == LOGS[name]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("apromore_ddmm.csv", "`time_format`"),
        ("pm4py_list_attributes.xes", r"no activity .* no time"),
        ("pm4py_xes20.xes", r"no activity .* no time"),
    ],
)
def test_refusals(real_logs, name, message):
    with pytest.raises(InputError, match=message):
        read_log(real_logs / "shapes" / name)


def test_an_answer_about_day_and_month(real_logs):
    report = read_log(real_logs / "shapes/apromore_ddmm.csv", ReadOptions(time_format="%d/%m/%Y")).report
    assert (report.cases, report.rows, report.count("unreadable_times")) == (4, 101, 1)


def test_what_the_readers_count(read):
    assert read("helpdesk.csv.gz").report.count("repeated_rows") == 127
    assert read("shapes/apromore_dates.xlsx").report.count("unreadable_times") == 2
    assert read("shapes/bupar_patients.csv").report.events == 5442 / 2
    assert read("shapes/pm4py_mobis_snippet.csv").log.attributes["cost"][0] == 167.52
    assert read("servicenow_incidents.csv.gz").report.first_event.isoformat() == "2016-02-29T01:23:00+00:00"


def test_bpic_2012(read):
    reading = read("bpic2012.xes.gz")
    left_out = reading.report.count("other_transitions")
    assert (left_out, reading.report.rows - left_out - reading.report.events) == (26_318, 71_373)
    assert reading.report.attributes == {"org:resource": "text", "REG_DATE": "time", "AMOUNT_REQ": "number"}
    _, counts = mark_endings(reading.log, learn_endings(reading.log))
    assert (counts.running, counts.presumed, counts.weak) == (399, 0, False)


def test_weak_evidence_of_endings_is_flagged(read):
    log = read("sepsis.xes.gz").log
    assert mark_endings(log, learn_endings(log))[1].weak


def test_the_celonis_pair(real_logs):
    shapes = real_logs / "shapes"
    log = read_log(shapes / "celonis_pizza_event.csv", case_table=shapes / "celonis_pizza_case.csv").log
    case = log.attributes.iloc[log.bounds[log.cases["id"].tolist().index("895")]]
    assert (case["Pizza Type"], case["Revenue"]) == ("Funghi", 17) and "Revenue" in log.schema.case_attributes


def test_formats_agree(read):
    assert_same_log(read("shapes/pm4py_running_example.csv").log, read("shapes/pm4py_running_example.parquet").log)


@pytest.mark.filterwarnings("ignore")
def test_xes_agrees_with_pm4py(read, real_logs):
    import pm4py

    theirs = pm4py.read_xes(str(real_logs / "sepsis.xes.gz"), variant="iterparse")
    theirs = theirs.sort_values(["case:concept:name", "time:timestamp"], kind="stable")
    ours = read("sepsis.xes.gz").log
    assert ours.events["activity"].tolist() == theirs["concept:name"].tolist()
    assert ours.attributes["CRP"].fillna(-1).tolist() == theirs["CRP"].fillna(-1).tolist()
