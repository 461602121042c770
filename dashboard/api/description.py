"""The OpenAPI description, drawn from the operations themselves."""

import inspect
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from dashboard.api.operation import PREFIX, Operation
from dashboard.frame.context import VERSION

MODES: dict[str, JsonSchemaMode] = {"body": "validation", "return": "serialization"}
PATH_NAMES = {"project": "The project's id, or its name if that has no slash.", "job": "The job's id."}
REFUSALS = {
    "400": "The request cannot be carried out as it stands.",
    "401": "The token is missing, revoked or out of date.",
    "403": "Your role does not allow this.",
    "404": "There is no such thing, or it is not yours to see.",
    "503": "The database or the storage is down. Try again.",
}
BYTES = {"type": "string", "format": "binary"}
FILE = {
    "application/octet-stream": {"schema": BYTES},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": BYTES}, "required": ["file"]}},
}


class Refusal(BaseModel):
    error: str


def describe(operations: Sequence[Operation]) -> dict[str, Any]:
    models = [(one.types[part], mode) for one in operations for part, mode in MODES.items() if _has(one, part)]
    references, schemas = models_json_schema(
        [*models, (Refusal, "serialization")], ref_template="#/components/schemas/{model}"
    )

    def json_of(model: type[BaseModel], part: str = "return") -> dict[str, Any]:
        return {"content": {"application/json": {"schema": references[model, MODES[part]]}}}

    paths: dict[str, dict[str, Any]] = {}
    for one in operations:
        summary, _, details = (inspect.getdoc(one.handler) or "").partition("\n\n")
        success = {"description": HTTPStatus(one.status).phrase}
        success |= json_of(one.types["return"]) if _has(one, "return") else {}
        entry: dict[str, Any] = {
            "operationId": one.name,
            "summary": summary,
            "description": f"{details} Needs the role of {one.role}.".strip() if one.role else details,
            "parameters": _parameters(one),
            "responses": {str(one.status): success}
            | {status: {"description": text, **json_of(Refusal)} for status, text in REFUSALS.items()},
        }
        if one.takes_file:
            entry["requestBody"] = {"required": True, "content": FILE}
        elif _has(one, "body"):
            entry["requestBody"] = json_of(one.types["body"], "body")
        paths.setdefault(PREFIX + one.path, {})[one.method.lower()] = entry
    return {
        "openapi": "3.1.0",
        "info": {"title": "Casecast", "version": VERSION},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _has(operation: Operation, part: str) -> bool:
    return operation.types.get(part, type(None)) is not type(None)


def _parameters(operation: Operation) -> list[dict[str, Any]]:
    query = operation.types["query"].model_json_schema()["properties"] if _has(operation, "query") else {}
    return [
        {"name": name, "in": "path", "required": True, "description": PATH_NAMES[name], "schema": {"type": "string"}}
        for name in operation.path_names
    ] + [
        {"name": name, "in": "query", "description": schema.get("description", ""), "schema": schema}
        for name, schema in query.items()
    ]
