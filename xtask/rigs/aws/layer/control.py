"""What tests call: `POST /` opens an account, and `POST /ACCOUNT/CONTROL` runs a `control` function."""

import functools
import importlib
import itertools
import json
import pkgutil
from typing import Any

from . import gaps, server
from .account import CONTROLS, Account, control
from .backend import REGION
from .decode import Request
from .encode import AwsError, Reply
from .models import Json

for _module in pkgutil.iter_modules(gaps.__path__, f"{gaps.__name__}."):
    importlib.import_module(_module.name)

_ACCOUNTS: dict[str, Account] = {}
_NUMBERS = itertools.count(1)


def handle(request: Request) -> Reply:
    try:
        if request.target == "/":
            result = _open_account()
        else:
            _, account_id, name = request.target.split("/")
            account = _ACCOUNTS[account_id]
            with account.turn:
                result = CONTROLS[name](account, json.loads(request.body))
                account.turn.notify_all()
    except AwsError as error:
        return Reply(400, str(error).encode())
    return Reply(200, json.dumps(result, default=_plain).encode())


def _plain(value: Any) -> str:
    if hasattr(value, "read"):
        value = value.read()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _open_account() -> Json:
    """Each account has loopback addresses of its own, so that tests can play its machines side by side."""
    number = next(_NUMBERS)
    account = Account(number)
    _ACCOUNTS[account.id] = account
    ec2 = functools.partial(account.call, "ec2")
    prefix = f"127.{number % 250 + 1}"
    vpc = ec2("CreateVpc", CidrBlock=f"{prefix}.0.0/16")["Vpc"]["VpcId"]
    subnets = [
        ec2("CreateSubnet", VpcId=vpc, CidrBlock=f"{prefix}.{n}.0/24", AvailabilityZone=REGION + zone)
        for n, zone in enumerate("abc", 1)
    ]
    return {
        "id": account.id,
        "endpoint": server.listen(functools.partial(server.answer, account)),
        "vpc": vpc,
        "subnets": [subnet["Subnet"]["SubnetId"] for subnet in subnets],
        "firewall": ec2("CreateSecurityGroup", VpcId=vpc, GroupName="rig", Description="rig")["GroupId"],
    }


@control
def aws(account: Account, call: Json) -> Json:
    return account.call(call["service"], call["operation"], **call["params"])


@control
def configure(account: Account, settings: Json) -> None:
    account.settings.update(settings)


@control
def inject(account: Account, fault: Json) -> None:
    account.faults.append(fault)


@control
def heal(account: Account, _: None) -> None:
    account.faults.clear()


@control
def calls(account: Account, operation: str) -> list[Json]:
    return [call for call in account.calls if operation in ("*", call["operation"])]
