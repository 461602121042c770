"""MXML, the format before XES. Its elements get the names that XES has for them."""

from pathlib import Path

from pipeline.core.progress import Progress
from pipeline.logs.formats.xml_traces import NAME, Cells, Traces
from pipeline.logs.table import Table

KEYS = {
    "WorkflowModelElement": NAME,
    "EventType": "lifecycle:transition",
    "Timestamp": "time:timestamp",
    "Originator": "org:resource",
}


def read_mxml(path: Path, head_bytes: int | None, progress: Progress) -> Table:
    log = Traces("MXML")
    owners: list[Cells] = []
    text: list[str] = []
    key = ""

    def enter(tag: str, xml: dict[str, str]) -> None:
        nonlocal key
        key = xml.get("name", "") if tag == "Attribute" else KEYS.get(tag, "")
        text.clear()
        if tag == "ProcessInstance":
            log.begin_trace()
            log.traces.pending[NAME][log.traces.count] = xml.get("id", "")
            owners.append(log.traces)
        elif tag == "AuditTrailEntry" and owners:
            log.events.count += 1
            owners.append(log.events)

    def leave(tag: str) -> None:
        nonlocal key
        if tag in ("ProcessInstance", "AuditTrailEntry"):
            del owners[-1:]
        elif key and owners:
            owners[-1].pending[key][owners[-1].count] = "".join(text)
        key = ""

    log.parser.StartElementHandler, log.parser.EndElementHandler = enter, leave
    log.parser.CharacterDataHandler, log.parser.buffer_text = text.append, True
    return log.read(path, head_bytes, progress)
