"""A large later export is read in partitions, and only what it may change is kept."""

from collections.abc import Callable

import numpy as np

from pipeline.core.arrays import among
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.core.progress import Progress, shares, within
from pipeline.logs import limits
from pipeline.logs.endings import EndingRules, mark_endings
from pipeline.logs.merging.checks.evidence import instants
from pipeline.logs.merging.export import with_activities
from pipeline.logs.merging.overlay import overlay
from pipeline.logs.options import ReadOptions
from pipeline.logs.partitioning import read_partitions
from pipeline.logs.reading import Reading, Source
from pipeline.logs.sampling import without_unused_values
from pipeline.logs.table import Table
from pipeline.services.log_update import same_cases
from pipeline.workspace import LogVersion
from pipeline.workspace.log_store import LogStore


def read_sifted(
    store: LogStore,
    version: LogVersion,
    activities: dict[str, str],
    source: Source,
    options: ReadOptions,
    *,
    case_table: Source | None,
    progress: Progress,
    adjust: Callable[[Table], Table],
) -> Reading:
    """Like `read_log`, but of a file in several partitions, without the finished cases that are stored just so.

    `activities` are the renamings under which they are stored.
    """
    read = read_partitions(source, options, case_table, within(progress, 0, 0.7), adjust, None)
    partitions, left_out = read.partitions, read.left_out.tolist()
    if len(partitions.numbers) == 1:
        return Reading(next(iter(partitions)), read.report, read.options, left_out)
    current, kept = next(store.spans(version))["id"], []
    with partitions.removed_on_failure():
        for number, share in shares(partitions.numbers, within(progress, 0.7, 1)):
            share("Comparing it with the project", 0)
            log = partitions[number]
            stored = store.archived(version, log.cases["id"][~among(log.cases["id"], current)])
            kept.append(without_unused_values(log.where(~_is_stored(with_activities(log, activities), stored))))
            if sum(len(one.events) for one in kept) > limits.MAX_ADDED_EVENTS:
                raise InputError(
                    f"The file's new, changed and running cases have over {limits.MAX_ADDED_EVENTS:,} events, which is "
                    "the limit for adding. Add it in parts, or give the project this file as its log."
                )
    return Reading(overlay(kept), read.report, read.options, left_out)


def _is_stored(log: EventLog, stored: EventLog) -> np.ndarray:
    if not stored.finished.any():
        return np.zeros(len(log.cases), bool)
    found = same_cases(mark_endings(log, EndingRules(all_finished=True))[0], stored.where(stored.finished))
    found[log.case_of[instants(log).argmax()]] = False  # The export's latest event may set the clock.
    return found
