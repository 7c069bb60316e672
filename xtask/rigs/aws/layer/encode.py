"""From results and errors to replies, spelt as the model has it."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from xml.sax.saxutils import escape

from . import models
from .models import Json, Operation, Shape, wire_name


@dataclass
class Reply:
    status: int
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)


class AwsError(Exception):
    def __init__(self, code: str, message: str = "", status: int = 400) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message, self.status = code, message, status


def result(operation: Operation, value: Json) -> Reply:
    """A name that the model lacks is a `KeyError`."""
    protocol, shape = models.protocol(operation.service_model), operation.output_shape
    if "json" in protocol:
        return Reply(200, json.dumps(_json(shape, value) if shape else {}).encode())
    inner = _xml(shape, value) if shape else ""
    if protocol == "query":
        inner = _element(f"{operation.name}Result", inner)
    return Reply(200, _element(f"{operation.name}Response", inner).encode())


def error(operation: Operation, failure: AwsError) -> Reply:
    protocol = models.protocol(operation.service_model)
    inner = _element("Error", _element("Code", failure.code) + _element("Message", escape(failure.message)))
    if "json" in protocol:
        body = json.dumps({"__type": failure.code, "message": failure.message})
    elif protocol == "ec2":
        body = _element("Response", _element("Errors", inner))
    else:
        body = inner if operation.service_model.service_name == "s3" else _element("ErrorResponse", inner)
    return Reply(failure.status, body.encode())


def _element(name: str, inner: str) -> str:
    return f"<{name}>{inner}</{name}>"


def _xml(shape: Shape, value: Any) -> str:
    if shape.type_name == "structure":
        members = ((name, shape.members[name], it) for name, it in value.items())
        return "".join(_element(wire_name(name, member), _xml(member, it)) for name, member, it in members)
    if shape.type_name == "list":
        return "".join(_element(wire_name("member", shape.member), _xml(shape.member, it)) for it in value)
    if shape.type_name == "map":
        pairs = (
            _element("key", escape(k)) + _element("value", _xml(shape.value, v)) for k, v in value.items()
        )
        return "".join(_element("entry", pair) for pair in pairs)
    if isinstance(value, datetime):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else escape(str(value))


def _json(shape: Shape, value: Any) -> Any:
    if shape.type_name == "structure":
        return {
            wire_name(name, shape.members[name]): _json(shape.members[name], it) for name, it in value.items()
        }
    if shape.type_name == "list":
        return [_json(shape.member, it) for it in value]
    if shape.type_name == "map":
        return {name: _json(shape.value, it) for name, it in value.items()}
    return value.timestamp() if isinstance(value, datetime) else value
