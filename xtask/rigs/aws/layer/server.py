"""The endpoint that lowtide calls."""

import contextlib
import re
import threading
import traceback
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from . import backend, encode
from .account import GAPS, SECRET, Account, Call
from .decode import Request, Violation, decode
from .encode import AwsError, Reply

CHECKED: set[tuple[str, str]] = set()
VIOLATIONS: set[str] = set()
_AUTHORIZATION = re.compile(r"Credential=(\w+)/\d+/([^/]+)/([^/]+)/.*SignedHeaders=([^,]+), *Signature=(\w+)")


def listen(handle: Callable[[Request], Reply | None]) -> str:
    """Serves on a free loopback port until the process ends. With no reply, it hangs up."""

    class Handler(BaseHTTPRequestHandler):
        def serve(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            try:
                reply = handle(Request(self.command, self.path, headers, body))
            except Exception as error:
                VIOLATIONS.add(str(error) if isinstance(error, Violation) else traceback.format_exc())
                reply = Reply(400, repr(error).encode())
            if reply is not None:
                with contextlib.suppress(ConnectionError):
                    self.send_response(reply.status)
                    for name, value in (reply.headers | {"Content-Length": str(len(reply.body))}).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(reply.body)

        do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = serve

        def log_message(self, format: str, *args: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def answer(account: Account, request: Request) -> Reply | None:
    key, signing_name = _verify(request)
    operation, params = decode(signing_name, request)
    service = operation.service_model.service_name
    CHECKED.add((service, operation.name))
    with account.turn:
        account.calls.append({"operation": operation.name, "params": params, "key": key})
        fault = account.take_fault(operation, params)
        try:
            account.admit(operation, key)
            if "code" in fault:
                raise AwsError(fault["code"], "Injected by the rig.", fault["status"])
            if params.get("DryRun"):
                raise AwsError("DryRunOperation", "It would have succeeded.", 412)
            if "body" in fault:
                return Reply(fault["status"], fault["body"].encode())
            if gap := GAPS.get((service, operation.name)):
                reply = encode.result(operation, gap(Call(account, operation, params)))
            else:
                reply = backend.forward(account.id, request)
        except AwsError as error:
            reply = encode.error(operation, error)
        account.turn.notify_all()
    return None if fault.get("lose_reply") else reply


def _verify(request: Request) -> tuple[str, str]:
    """Signs the request again with botocore, and gives its access key and signing name."""
    found = _AUTHORIZATION.search(request.headers.get("authorization", ""))
    if not found:
        raise Violation(f"{request.method} {request.target} is not signed")
    key, region, service, names, signature = found.groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    copy = AWSRequest(request.method, f"http://{headers['host']}{request.target}", headers, request.body)
    copy.context["timestamp"] = headers["x-amz-date"]
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(Credentials(key, SECRET), service, region)
    if signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy) != signature:
        raise Violation(f"a request to {service} has a wrong signature")
    if key.startswith("ASIA") != ("x-amz-security-token" in headers):
        raise Violation("a session token goes with temporary keys, and only with them")
    return key, service
