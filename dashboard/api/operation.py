"""One function is one operation: its annotations say what is read from the request, and what is described."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_origin, get_type_hints

from flask import Response, request
from pydantic import BaseModel, ValidationError

from dashboard.frame.context import AppContext
from pipeline.core.errors import InputError
from pipeline.workspace.members import Role

PREFIX = "/api/v1"
LARGEST_JSON_BYTES = 32 * 2**20

Handler = Callable[..., BaseModel | None]


class Given(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """Part of a request. A misspelt name is refused, since ignoring it would answer another question."""


class Answer(BaseModel, from_attributes=True, use_attribute_docstrings=True):
    """Part of a response."""


@dataclass(frozen=True)
class Operation:
    """The handler may take the `app`, the path's project as `context`, the path's `job`, a `query` and a `body`."""

    method: str
    path: str
    role: Role | None
    """What it takes in the path's project, or in the job's."""
    handler: Handler
    status: int
    takes_file: bool

    @property
    def name(self) -> str:
        return self.handler.__name__

    @property
    def route(self) -> str:
        return self.path.replace("{", "<").replace("}", ">")

    @property
    def path_names(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.handler)

    def view(self, app: AppContext) -> Callable[..., Response]:
        def answer(project: str = "", job: str = "") -> Response:
            # In this order, so that a stranger learns nothing from a complaint about the request.
            readers: dict[str, Callable[[], object]] = {
                "app": lambda: app,
                "context": lambda: app.find(project, self.role or "owner"),
                "job": lambda: app.job(job, self.role or "owner"),
                "query": lambda: _checked(lambda: _query(self.types["query"])),
                "body": lambda: _checked(lambda: _body(self.types["body"])),
            }
            given = {name: read() for name, read in readers.items() if name in self.types}
            if "query" not in given:
                _checked(lambda: _query(Given))
            result = self.handler(**given)
            return Response(result.model_dump_json() if result else None, self.status, mimetype="application/json")

        return answer


def operation(
    method: str, path: str, role: Role | None, status: int = 200, *, takes_file: bool = False
) -> Callable[[Handler], Operation]:
    return lambda handler: Operation(method, path, role, handler, status, takes_file)


def _query(model: type[BaseModel]) -> BaseModel:
    lists = {name for name, field in model.model_fields.items() if get_origin(field.annotation) is tuple}
    return model.model_validate({name: texts if name in lists else texts[-1] for name, texts in request.args.lists()})


def _body(model: type[BaseModel]) -> BaseModel:
    if (request.content_length or 0) > LARGEST_JSON_BYTES:
        raise InputError(
            f"JSON may have up to {LARGEST_JSON_BYTES >> 20} MB. Send more as a file, to {PREFIX}/uploads."
        )
    request.max_content_length = LARGEST_JSON_BYTES
    return model.model_validate_json(request.get_data() or b"{}", extra="forbid")


def _checked(read: Callable[[], BaseModel]) -> BaseModel:
    try:
        return read()
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, one['loc'])) or 'The request'}: {one['msg']}." for one in error.errors()[:3]]
        raise InputError(" ".join(problems)) from error
