"""All the cases that pass the filters, as a file."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

import dash_mantine_components as dmc
import pandas as pd
from dash import Dash
from flask import Response, request, send_file
from werkzeug.utils import secure_filename

from dashboard.frame.context import AppContext, PageContext
from dashboard.ui.components import menu
from pipeline.analysis.export import export_table
from pipeline.logs.formats.writing import write_table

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
        table = export_table(context.cases, selection.sort, selection.descending)
        return download_table(context, table, f"{selection.view}.{ending}")


def download_table(context: PageContext, table: pd.DataFrame, name: str) -> Response:
    with TemporaryDirectory() as scratch:
        write_table(table, Path(scratch) / name, context.timezone)
        return download(context, (Path(scratch) / name).read_bytes(), name)


def download(context: PageContext, content: bytes, name: str) -> Response:
    name = secure_filename(f"{context.project.name[:60]} {context.kpi.title[:60]} {name}")
    return send_file(io.BytesIO(content), as_attachment=True, download_name=name)
