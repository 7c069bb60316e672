"""One test's AWS account, with its own endpoint, faults and record of calls."""

import fnmatch
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import backend, models
from .encode import AwsError
from .models import Json, Operation

HOST_KEY = "AKIARIGHOST"
PROFILE_KEY = "AKIARIGPROFILE"
SECRET = "rig-secret"
_IAM_PREFIXES = {"monitoring": "cloudwatch"}


class Account:
    def __init__(self, number: int) -> None:
        self.id = str(100_000_000_000 + number)
        # Held for a whole call, and notified after each.
        self.turn = threading.Condition()
        # What tests set and gaps read, by name.
        self.settings: Json = {}
        # What gaps remember, by name.
        self.state: defaultdict[str, dict[Any, Any]] = defaultdict(dict)
        self.faults: list[Json] = []
        self.calls: list[Json] = []

    def call(self, service: str, name: str, **params: Any) -> Json:
        """Calls an operation through its gap, with no faults and no record."""
        operation = models.service(service).operation_model(name)
        return GAPS.get((service, name), Call.forward)(Call(self, operation, params))

    def admit(self, operation: Operation, key: str) -> None:
        """Settings: `expired_keys`, and `policy`, an IAM policy whose actions alone are allowed."""
        if key in self.settings.get("expired_keys", []):
            raise AwsError("ExpiredToken", "The token has expired.")
        signing_name = operation.service_model.signing_name
        action = f"{_IAM_PREFIXES.get(signing_name, signing_name)}:{operation.name}"
        if (policy := self.settings.get("policy")) and signing_name != "sts":
            allowed = (pattern for statement in policy["Statement"] for pattern in statement["Action"])
            if not any(fnmatch.fnmatch(action, pattern) for pattern in allowed):
                code = "UnauthorizedOperation" if signing_name == "ec2" else "AccessDeniedException"
                raise AwsError(code, "Not allowed.", 403)

    def take_fault(self, operation: Operation, params: Json) -> Json:
        for fault in self.faults:
            if fault["times"] and fault["operation"] in ("*", operation.name) and _has(params, fault["when"]):
                fault["times"] -= 1
                return fault
        return {}


@dataclass
class Call:
    account: Account
    operation: Operation
    params: Json

    def forward(self, **changes: Any) -> Json:
        """moto's own answer. A change to `None` leaves that parameter out."""
        params = {name: value for name, value in (self.params | changes).items() if value is not None}
        return backend.call(self.account.id, self.operation, params)

    def page(self, name: str, items: list[Any]) -> Json:
        """One page of `items`. The setting `page_size` makes pages smaller."""
        start = int(self.params.get("NextToken", 0))
        end = start + min(self.params.get("MaxResults", 1000), self.account.settings.get("page_size", 1000))
        return {name: items[start:end]} | ({"NextToken": str(end)} if end < len(items) else {})

    def filter(self, name: str) -> list[str] | None:
        return next((it["Values"] for it in self.params.get("Filters", []) if it["Name"] == name), None)


Gap = Callable[[Call], Json]
Control = Callable[[Account, Any], Any]
GAPS: dict[tuple[str, str], Gap] = {}
CONTROLS: dict[str, Control] = {}


def gap(service: str, operation: str) -> Callable[[Gap], Gap]:
    """Answers an operation in moto's place. Parameters and results have boto3's names.

    A second gap for one operation is an error: extend the first.
    """

    def register(function: Gap) -> Gap:
        if GAPS.setdefault((service, operation), function) is not function:
            raise ValueError(f"{service} {operation} has two gaps")
        return function

    return register


def control(function: Control) -> Control:
    """Lets tests call a function by its name, with one JSON argument."""
    CONTROLS[function.__name__] = function
    return function


def _has(value: Any, wanted: Any) -> bool:
    """Whether `wanted` is a part of `value`. Text may hold wildcards."""
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(k in value and _has(value[k], it) for k, it in wanted.items())
    if isinstance(wanted, list):
        return isinstance(value, list) and all(any(_has(item, it) for item in value) for it in wanted)
    return fnmatch.fnmatchcase(str(value), wanted) if isinstance(wanted, str) else bool(value == wanted)
