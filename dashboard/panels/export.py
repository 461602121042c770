"""All the cases that pass the filters, as a file."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

import dash_mantine_components as dmc
from dash import Dash
from flask import Response, request, send_file
from werkzeug.utils import secure_filename

from dashboard.components import menu
from dashboard.panels.marks import in_state
from dashboard.site import Scene, Site
from pipeline.logs.writing import write_table
from pipeline.views.export import export_table

FORMATS = {"csv": "CSV", "xlsx": "Excel"}


def export_menu(scene: Scene, listing: str) -> dmc.Menu:
    """The listing is "cases", or "work" for those in the work list's chosen state."""
    files = [(name, scene.selection.link(path=f"/export/{listing}.{ending}")) for ending, name in FORMATS.items()]
    return menu("Export", files, name="export", download="")


def register(app: Dash, site: Site) -> None:
    @app.server.get(f"/export/<any(cases, work):listing>.<any({', '.join(FORMATS)}):ending>")
    def export_cases(listing: str, ending: str) -> Response:
        scene = site.at(request.full_path)
        selection, cases = scene.selection, scene.cases
        if listing == "work":
            cases = in_state(cases, site.workspace.work_store.states(scene.project), selection.work)
        with TemporaryDirectory() as scratch:
            file = Path(scratch) / f"cases.{ending}"
            write_table(export_table(cases, selection.sort, selection.descending), file)
            return download(scene, file.read_bytes(), f"{selection.view}.{ending}")


def download(scene: Scene, content: bytes, name: str) -> Response:
    name = secure_filename(f"{scene.project.name[:60]} {scene.kpi.title[:60]} {name}")
    return send_file(io.BytesIO(content), as_attachment=True, download_name=name)
