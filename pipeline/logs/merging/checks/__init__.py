"""Whether a later export would spoil a log. Each check compares it with what the log itself has shown."""

from collections.abc import Iterator

from pipeline.logs.merging.checks import dates, doubles, names
from pipeline.logs.merging.checks.evidence import Known, SuspectExport, Suspicion
from pipeline.logs.merging.export import Headings, with_activities
from pipeline.logs.merging.merge import Overlap

__all__ = ["Known", "SuspectExport", "Suspicion", "examine"]


def examine(overlap: Overlap, known: Known, headings: Headings | None = None, *, adds: bool = True) -> list[Suspicion]:
    """Return what speaks against an export. Unless it `adds` to the stored events, it stands in their place."""
    found = list(_about_names(overlap, known, headings))
    if any(suspicion.kind == "other_process" for suspicion in found):
        return found[-1:]  # Whatever else differs follows from that.
    checks = [doubles.respelt_ids, dates.future_events, dates.leap]
    checks += [doubles.copied_cases, dates.stray_past, doubles.moved_times] if adds else []
    for check in checks:
        if suspicion := check(overlap, known):
            return [*found, suspicion]  # One fault in the ids or times trips the later checks too.
    return found


def _about_names(overlap: Overlap, known: Known, headings: Headings | None) -> Iterator[Suspicion]:
    if headings and (columns := names.renamed_columns(overlap.old, headings)):
        yield columns
    export = overlap.new
    if renamed := names.renamed_activities(overlap, known):
        yield renamed
        export = with_activities(export, renamed.suggested.activities)
    if foreign := names.other_process(export, overlap.old, known):
        yield foreign
