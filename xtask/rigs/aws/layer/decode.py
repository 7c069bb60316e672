"""From a request to its operation and parameters, refusing whatever the model does not have."""

import base64
import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree

from botocore.validate import ParamValidator

from . import models
from .models import Json, Operation, Shape, wire_name


class Violation(Exception):
    """The request disagrees with AWS's model."""


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]  # Names in lower case.
    body: bytes


def decode(signing_name: str, request: Request) -> tuple[Operation, Json]:
    candidates = models.signed_as(signing_name)
    protocol = models.protocol(candidates[0])
    if protocol in ("ec2", "query"):
        operation, params = _query(candidates, request, protocol == "ec2")
    elif protocol == "json":
        operation, params = _json(candidates[0], request)
    else:
        operation, params = _rest(candidates[0], request)
    if operation.input_shape is not None:
        report = ParamValidator().validate(params, operation.input_shape)
        if report.has_errors():
            raise Violation(f"{operation.name}: {report.generate_report()}")
        _check_limits(operation.input_shape, params, operation.name)
    return operation, params


def _operation(model: Any, name: str) -> Operation:
    if name not in model.operation_names:
        raise Violation(f"{model.service_name} has no operation {name}")
    return model.operation_model(name)


def _query(candidates: list[Any], request: Request, is_ec2: bool) -> tuple[Operation, Json]:
    form = dict(parse_qsl(request.body.decode(), keep_blank_values=True))
    version, action = form.pop("Version", ""), form.pop("Action", "")
    model = next((model for model in candidates if model.api_version == version), None)
    if model is None:
        raise Violation(f"{action}: no such version {version}")

    def key(name: str, shape: Shape) -> str:
        name = wire_name(name, shape)
        return str(shape.serialization.get("queryName", name[0].upper() + name[1:])) if is_ec2 else name

    def numbered(prefix: str) -> list[str]:
        numbers = {name[len(prefix) + 1 :].split(".")[0] for name in form if name.startswith(f"{prefix}.")}
        return [f"{prefix}.{number + 1}" for number in range(len(numbers))]

    def read(shape: Shape, at: str) -> Any:
        if at and not any(name == at or name.startswith(f"{at}.") for name in form):
            return None
        flat = is_ec2 or shape.serialization.get("flattened")
        if shape.type_name == "structure":
            fields = {n: read(it, f"{at}.{key(n, it)}".lstrip(".")) for n, it in shape.members.items()}
            return {name: value for name, value in fields.items() if value is not None}
        if shape.type_name == "list":
            items = numbered(at if flat else f"{at}.{wire_name('member', shape.member)}")
            return [read(shape.member, item) for item in items]
        if shape.type_name == "map":
            k, v = wire_name("key", shape.key), wire_name("value", shape.value)
            entries = numbered(at if flat else f"{at}.entry")
            return {read(shape.key, f"{it}.{k}"): read(shape.value, f"{it}.{v}") for it in entries}
        return _scalar(shape, form.pop(at)) if at in form else None

    operation = _operation(model, action)
    params = read(operation.input_shape, "") if operation.input_shape else {}
    if form:
        raise Violation(f"{action} has no parameter {', '.join(form)}")
    return operation, params


def _json(model: Any, request: Request) -> tuple[Operation, Json]:
    prefix, _, name = request.headers.get("x-amz-target", "").rpartition(".")
    content_type = f"application/x-amz-json-{model.metadata['jsonVersion']}"
    if (prefix, request.headers.get("content-type")) != (model.metadata["targetPrefix"], content_type):
        raise Violation(f"{name}: wrong target or content type")
    return _operation(model, name), json.loads(request.body)


def _rest(model: Any, request: Request) -> tuple[Operation, Json]:
    url = urlsplit(request.target)
    query = dict(parse_qsl(url.query, keep_blank_values=True))
    matches = []
    for operation in map(model.operation_model, model.operation_names):
        path, _, fixed = operation.http["requestUri"].partition("?")
        pattern = re.sub(r"{(\w+)(\+?)}", lambda it: f"(?P<{it[1]}>{'.' if it[2] else '[^/]'}+)", path)
        found = re.fullmatch(pattern.rstrip("/") + "/?", url.path)
        marks = {mark.split("=")[0] for mark in fixed.split("&") if mark}
        if not (found and operation.http["method"] == request.method and marks <= query.keys()):
            continue
        places = {
            "uri": {name: unquote(text) for name, text in found.groupdict().items()},
            "querystring": query,
        }
        params, members = {}, operation.input_shape.members if operation.input_shape else {}
        lacking = False
        for name, shape in members.items():
            if place := shape.serialization.get("location"):
                wire = wire_name(name, shape)
                text = (
                    request.headers.get(wire.lower())
                    if place == "header"
                    else places.get(place, {}).get(wire)
                )
                if text is not None:
                    params[name] = _scalar(shape, text)
                    marks.add(wire)
                lacking |= text is None and name in operation.input_shape.required_members
        if not lacking and query.keys() <= marks:
            matches.append((len(params) + len(marks), operation, params))
    if not matches:
        raise Violation(f"{model.service_name} has no operation {request.method} {request.target}")
    _, operation, params = max(matches, key=lambda match: match[0])
    return operation, params | _body(model, operation.input_shape, request.body)


def _body(model: Any, shape: Shape, body: bytes) -> Json:
    payload = shape.serialization.get("payload") if shape else None
    if payload and shape.members[payload].type_name == "blob":
        return {payload: body}
    if not body:
        return {}
    inner = shape.members[payload] if payload else shape
    value = json.loads(body) if model.protocol == "rest-json" else _xml(inner, ElementTree.fromstring(body))
    return {payload: value} if payload else dict(value)


def _xml(shape: Shape, element: ElementTree.Element) -> Any:
    children = [(child.tag.rpartition("}")[2], child) for child in element]
    if shape.type_name == "list":
        if any(tag != wire_name("member", shape.member) for tag, _ in children):
            raise Violation(f"{shape.name} has an item of the wrong name")
        return [_xml(shape.member, child) for _, child in children]
    if shape.type_name != "structure":
        return _scalar(shape, element.text or "")
    members = {wire_name(name, member): (name, member) for name, member in shape.members.items()}
    value: Json = {}
    for tag, child in children:
        if tag not in members:
            raise Violation(f"{shape.name} has no element {tag}")
        name, member = members[tag]
        if member.serialization.get("flattened"):
            value.setdefault(name, []).append(_xml(member.member, child))
        else:
            value[name] = _xml(member, child)
    return value


def _scalar(shape: Shape, text: str) -> Any:
    try:
        match shape.type_name:
            case "boolean":
                return {"true": True, "false": False}[text]
            case "integer" | "long":
                return int(text)
            case "float" | "double":
                return float(text)
            case "blob":
                return base64.b64decode(text, validate=True)
    except (KeyError, ValueError) as error:
        raise Violation(f"{text!r} is not a {shape.type_name}") from error
    return text


def _check_limits(shape: Shape, value: Any, at: str) -> None:
    """botocore's validator leaves enumerations and maxima to the service."""
    if shape.type_name == "structure":
        for name, member in value.items():
            _check_limits(shape.members[name], member, f"{at}.{name}")
        return
    if shape.type_name in ("list", "map"):
        inner, items = (shape.member, value) if shape.type_name == "list" else (shape.value, value.values())
        for item in items:
            _check_limits(inner, item, at)
    if value not in shape.metadata.get("enum", [value]):
        raise Violation(f"{at} cannot be {value!r}")
    if "max" in shape.metadata:
        size = value if isinstance(value, int | float) else len(value)
        if size > shape.metadata["max"]:
            raise Violation(f"{at} is over its maximum of {shape.metadata['max']}")
