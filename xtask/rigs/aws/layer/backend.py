"""moto, in this process. It is not made for threads, so it serves one request at a time."""

import os
import threading
from pathlib import Path
from urllib.parse import urlencode

from botocore.awsrequest import HeadersDict, prepare_request_dict
from botocore.parsers import ResponseParserError, create_parser
from botocore.serialize import create_serializer
from werkzeug.test import Client

from . import models
from .decode import Request
from .encode import AwsError, Reply
from .models import Json, Operation

# moto reads these as it is imported.
os.environ["MOTO_AMIS_PATH"] = str(Path(__file__).parents[1] / "images.json")
os.environ["DOCKER_HOST"] = "unix:///nonexistent"
from moto.server import DomainDispatcherApplication, create_backend_app  # noqa: E402

REGION = "us-east-1"
_APP = DomainDispatcherApplication(create_backend_app)
_LOCK = threading.RLock()


def forward(account: str, request: Request) -> Reply:
    headers = request.headers | {"x-moto-account-id": account, "host": "127.0.0.1"}
    with _LOCK:
        response = Client(_APP).open(
            request.target, method=request.method, headers=headers, data=request.body
        )
        return Reply(response.status_code, response.get_data(), dict(response.headers))


def call(account: str, operation: Operation, params: Json) -> Json:
    model = operation.service_model
    protocol = models.protocol(model)
    parts = create_serializer(protocol).serialize_to_request(params, operation)
    prepare_request_dict(parts, "http://127.0.0.1")
    body = parts["body"]
    if isinstance(body, dict):
        body = urlencode(body)
    headers = {name.lower(): value for name, value in parts["headers"].items()}
    scope = f"rig/20000101/{REGION}/{model.signing_name}/aws4_request"
    headers["authorization"] = f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"
    target = parts["url"].removeprefix("http://127.0.0.1")
    body = body.encode() if isinstance(body, str) else body
    reply = forward(account, Request(parts["method"], target, headers, body))
    response = {"status_code": reply.status, "headers": HeadersDict(reply.headers), "body": reply.body}
    try:
        result: Json = create_parser(protocol).parse(response, operation.output_shape)
    except ResponseParserError as error:
        raise AwsError("MotoFailed", str(error), 500) from error
    if reply.status >= 300:
        raise AwsError(result["Error"].get("Code", ""), result["Error"].get("Message", ""), reply.status)
    del result["ResponseMetadata"]
    return result
