"""Writes one log in the many forms that people save."""

import csv
import functools
import gzip
import io
import zipfile
from dataclasses import dataclass
from xml.sax.saxutils import escape, quoteattr

import pandas as pd
import xlsxwriter

from pipeline.logs.reading import ReadOptions, read_log
from pipeline.logs.simulator import simulate

ZONE = "Europe/Berlin"
EXCEL_EPOCH = pd.Timestamp("1899-12-30")


def _local(layout):
    return lambda time: time.tz_convert(ZONE).strftime(layout)


TIMES = {
    "iso": lambda time: time.isoformat(),
    "mixed offsets": lambda time: time.tz_convert([ZONE, "Asia/Kolkata", "America/Lima"][time.second % 3]).isoformat(),
    "local": _local("%Y-%m-%d %H:%M:%S"),
    "day first": _local("%d/%m/%Y %H:%M:%S"),
    "month first": _local("%m/%d/%Y %I:%M:%S %p"),
    "two-digit year": _local("%d.%m.%y %H:%M:%S"),
    "named month": _local("%d-%b-%Y %H:%M:%S"),
    "long": _local("%A, %B %d, %Y %H:%M:%S"),
    "packed": _local("%Y%m%d%H%M%S"),
    "epoch seconds": lambda time: str(int(time.timestamp())),
    "epoch milliseconds": lambda time: str(int(time.timestamp()) * 1000),
    "excel days": lambda time: f"{(time.tz_convert(ZONE).tz_localize(None) - EXCEL_EPOCH) / pd.Timedelta(days=1):.7f}",
}
NUMBERS = {
    "plain": lambda number: f"{number:.2f}",
    "thousands": lambda number: f"{number:,.2f}",
    "comma": lambda number: f"{number:.2f}".replace(".", ","),
    "comma and thousands": lambda number: f"{number:,.2f}".translate(str.maketrans(",.", ".,")),
    "spaces and euros": lambda number: f"{number:,.2f} €".translate(str.maketrans(",.", "\u00a0,")),
}


@dataclass
class Form:
    container: str = "csv"
    packing: str = ""
    separator: str = ","
    encoding: str = "utf-8"
    line_end: str = "\n"
    times: str = "iso"
    numbers: str = "plain"
    missing: str = ""
    split_times: bool = False
    clutter: frozenset = frozenset()


@functools.cache
def export(cases=12, seed=1):
    """Return a simulated export with awkward ids and text. It spans a change to summer time. Shared: do not edit."""
    table = simulate(cases, seed, running_share=0.2)
    ids = ["NA", "007", "7", "null", "1e3", *(f"A{number}" for number in range(cases))]
    table["Case ID"] = table["Case ID"].cat.rename_categories(ids[:cases]).astype("str")
    table["Region"] = table["Region"].cat.rename_categories(["Köln; Süd", 'Zürich, "Höngg"', "NA", "Gießen\nMünchen"])
    for name in ("Start", "End"):
        table[name] = table[name].dt.tz_convert("UTC") - pd.Timedelta(days=55)
    table.loc[table.index[-1], ["End", "Cost"]] = None
    return table[["Case ID", "Activity", "Start", "End", "Resource", "Cost", "Region", "Amount"]]


def cells_of(table, form):
    def text(value, write):
        return form.missing if pd.isna(value) else write(value)

    columns = {}
    for name, values in table.items():
        if name in ("Start", "End") and form.split_times:
            columns[f"{name} date"] = [text(time, _local("%d.%m.%Y")) for time in values]
            columns[f"{name} time"] = [text(time, _local("%H:%M:%S")) for time in values]
        else:
            write = (
                TIMES[form.times]
                if name in ("Start", "End")
                else NUMBERS[form.numbers]
                if values.dtype == float
                else str
            )
            columns[name] = [text(value, write) for value in values]
    header, rows = list(columns), [list(row) for row in zip(*columns.values(), strict=True)]
    if "empty rows" in form.clutter:
        rows[5:5] = [[], [""] * len(header)]
    if "repeated header" in form.clutter:
        rows.insert(20, header)
    title = [["Loan report"], ["Exported", "2025-06-27 14:00"], []] if "title" in form.clutter else []
    footer = [[], ["Total", str(len(table))]] if "footer" in form.clutter else []
    return [*title, header, *rows, *footer]


def as_csv(rows, form):
    text = io.StringIO(newline="")
    # The writer quotes only the line breaks that it ends lines with.
    writer = csv.writer(text, delimiter=form.separator, lineterminator="\r\n")
    writer.writerows(rows)
    return text.getvalue().replace("\r\n", form.line_end).encode(form.encoding)


def as_xlsx(rows):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy hh:mm"}) as workbook:
        workbook.add_worksheet("About").write(0, 0, "Loans")
        sheet = workbook.add_worksheet("Events")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return file.getvalue()


def as_xes(table):
    def attribute(key, value):
        value = value.isoformat() if isinstance(value, pd.Timestamp) else str(value)
        return f"<string key={quoteattr(key)} value={quoteattr(value)}/>"

    parts = ['<?xml version="1.0" encoding="UTF-8"?>\n<log xmlns="http://www.xes-standard.org/">']
    for case, events in table.groupby("Case ID", sort=False):
        parts.append(f"<trace>{attribute('concept:name', case)}")
        for event in events.to_dict("records"):
            for transition, time in (("start", event["Start"]), ("complete", event["End"])):
                if pd.notna(time):
                    standard = {
                        "concept:name": event["Activity"],
                        "lifecycle:transition": transition,
                        "time:timestamp": time,
                    }
                    others = {name: event[name] for name in table.columns[4:] if pd.notna(event[name])}
                    parts.append(f"<event>{''.join(attribute(*item) for item in (standard | others).items())}</event>")
        parts.append("</trace>")
    return "\n".join([*parts, "</log>"]).encode()


def as_mxml(table):
    parts = ['<?xml version="1.0" encoding="UTF-8"?>\n<WorkflowLog><Process id="loans">']
    for case, events in table.groupby("Case ID", sort=False):
        parts.append(f"<ProcessInstance id={quoteattr(case)}>")
        for event in events.to_dict("records"):
            filled = (name for name in table.columns[4:] if pd.notna(event[name]))
            data = "".join(f'<Attribute name="{name}">{escape(str(event[name]))}</Attribute>' for name in filled)
            parts += [
                f"<AuditTrailEntry><Data>{data}</Data><WorkflowModelElement>{event['Activity']}</WorkflowModelElement>"
                f"<EventType>{transition}</EventType><Timestamp>{time.isoformat()}</Timestamp></AuditTrailEntry>"
                for transition, time in (("start", event["Start"]), ("complete", event["End"]))
                if pd.notna(time)
            ]
        parts.append("</ProcessInstance>")
    return "\n".join([*parts, "</Process></WorkflowLog>"]).encode()


def as_bytes(table, form):
    if form.container == "parquet":
        data = table.to_parquet()
    elif form.container in ("json", "jsonl"):
        data = table.to_json(orient="records", lines=form.container == "jsonl", date_format="iso").encode()
    elif form.container == "mxml":
        data = as_mxml(table)
    elif form.container == "xes":
        data = as_xes(table)
    elif form.container == "typed xlsx":
        local = table.assign(
            **{name: table[name].dt.tz_convert(ZONE).dt.tz_localize(None) for name in ("Start", "End")}
        )
        data = as_xlsx([list(table), *local.astype(object).where(local.notna(), None).to_numpy().tolist()])
    else:
        data = as_xlsx(cells_of(table, form)) if form.container == "xlsx" else as_csv(cells_of(table, form), form)
    if form.packing == "zip":
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("export/log", data)
            archive.writestr("__MACOSX/export/._log", b"\0")
        return file.getvalue()
    return gzip.compress(data, mtime=0) if form.packing == "gzip" else data


def read_bytes(folder, data, **options):
    path = folder / "log"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return read_log(path, ReadOptions(**options))


def assert_same_log(found, expected):
    pd.testing.assert_frame_equal(found.cases, expected.cases)
    pd.testing.assert_frame_equal(found.events, expected.events)
    pd.testing.assert_frame_equal(found.attributes, expected.attributes, check_like=True, check_exact=True)
    assert set(found.schema.case_attributes) == set(expected.schema.case_attributes)
