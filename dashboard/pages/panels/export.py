"""All the cases that pass the filters, as a file."""

import io
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

import dash_mantine_components as dmc
from dash import Dash
from flask import Response, request, send_file
from werkzeug.utils import secure_filename

from dashboard.frame.context import AppContext, PageContext
from dashboard.ui.components import menu
from pipeline.analysis.export import export_batches
from pipeline.logs.formats.writing import Tables, write_into

FORMATS = {"csv": "CSV", "xlsx": "Excel"}


def export_menu(context: PageContext, listing: str) -> dmc.Menu:
    """The listing is "cases", or "finished" for a list of Causes."""
    files = [(name, context.selection.link(path=f"/export/{listing}.{ending}")) for ending, name in FORMATS.items()]
    return menu("Export", files, name="export", download="")


def register(dash: Dash, app: AppContext) -> None:
    @dash.server.get(f"/export/cases.<any({', '.join(FORMATS)}):ending>")
    def export_cases(ending: str) -> Response:
        context = app.at(request.full_path)
        selection = context.selection
        table = export_batches(context.cases, selection.sort, selection.descending)
        return download_table(context, table, f"{selection.view}.{ending}")


def download_table(context: PageContext, table: Tables, name: str) -> Response:
    """The file is whole before its first byte is sent, so a failure is an error and not a file cut short."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(TemporaryFile())
        write_into(table, name, context.timezone, file)
        on_failure.pop_all()
    return download(context, file, name)


def download(context: PageContext, content: bytes | IO[bytes], name: str) -> Response:
    file = io.BytesIO(content) if isinstance(content, bytes) else content
    name, size = (
        secure_filename(f"{context.project.name[:60]} {context.kpi.title[:60]} {name}"),
        file.seek(0, io.SEEK_END),
    )
    file.seek(0)
    response = send_file(file, as_attachment=True, download_name=name)
    response.content_length = size
    return response
