"""The public logs that benchmarks run on, read from the folder in CASECAST_LOGS."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.core.event_log import EventLog
from pipeline.kpis.base import at_end
from pipeline.logs.endings import EndingOptions, learn_endings, mark_endings
from pipeline.logs.reading import ReadOptions, read_log

CACHE = Path(__file__).parent / ".cache"
"""Logs as read, and the baselines' forecasts. Delete it after changing a reader."""

COMPLETE = "lifecycle:transition=complete"


@dataclass(frozen=True)
class Dataset:
    file: str
    reading: ReadOptions = field(default_factory=ReadOptions)
    last_activities: tuple[str, ...] = ()
    """Keep only the cases that end so, as the published results do."""
    all_finished: bool = False


DATASETS = {
    "Helpdesk": Dataset("helpdesk.csv.gz"),
    "BPIC 2012": Dataset("bpic2012.xes.gz", ReadOptions(where=(COMPLETE,))),
    "BPIC 2012 W": Dataset("bpic2012.xes.gz", ReadOptions(where=(COMPLETE, "concept:name=W_*")), all_finished=True),
    "BPIC 2013": Dataset("bpic2013_incidents.xes.gz"),
    "BPIC 2013 teams": Dataset("bpic2013_incidents_vinst.csv.gz", ReadOptions(activity="Sub Status")),
    "BPIC 2015-1": Dataset("bpic2015_1.xes.gz", ReadOptions(activity="activityNameEN")),
    "BPIC 2015-5": Dataset("bpic2015_5.xes.gz", ReadOptions(activity="activityNameEN")),
    "BPIC 2017 W": Dataset("bpic2017_w.csv.gz"),
    "BPIC 2020 domestic": Dataset("bpic2020_domestic.xes.gz"),
    "BPIC 2020 international": Dataset("bpic2020_international.xes.gz"),
    "BPIC 2020 prepaid": Dataset("bpic2020_prepaid.xes.gz"),
    "Fines": Dataset("road_traffic_fines.xes.gz", last_activities=("Payment", "Send for Credit Collection")),
    "Fines, all cases": Dataset("road_traffic_fines.xes.gz"),
    "Bank sample": Dataset("bac_sample.csv.gz"),
    "ServiceNow": Dataset("servicenow_incidents.csv.gz"),
    "Sepsis": Dataset("sepsis.xes.gz"),
    "Hospital billing": Dataset("hospital_billing.csv.gz"),
    "BPIC 2011": Dataset("bpic2011_hospital.xes.gz"),
    "Permit receipts": Dataset("shapes/pm4py_receipt.csv"),
    "Call centre": Dataset("shapes/disco_callcenter.csv"),
}


def log_path(file: str) -> Path:
    if "CASECAST_LOGS" not in os.environ:
        raise SystemExit("Set CASECAST_LOGS to the folder that holds the public logs; docs/accuracy.md lists them.")
    return Path(os.environ["CASECAST_LOGS"]) / file


def load(name: str, *, all_finished: bool = False) -> EventLog:
    """Return a log, with its cases' ends worked out as for any user's, or with all of them taken as finished."""
    dataset, folder = DATASETS[name], CACHE / "logs" / name
    if not (folder / "schema.json").exists():
        read_log(log_path(dataset.file), dataset.reading).log.save(folder)
    log = EventLog.load(folder)
    if dataset.last_activities:
        ends_so = log.events["activity"].isin(dataset.last_activities).to_numpy()[at_end(log).latest]
        log = log.where(ends_so)
    options = EndingOptions(all_finished=all_finished or dataset.all_finished or bool(dataset.last_activities))
    return mark_endings(log, learn_endings(log, options))[0]
