"""Long polls that let other calls through. moto's would hold it for their whole wait."""

import time

from ..account import Call, gap
from ..models import Json


@gap("sqs", "ReceiveMessage")
def receive_message(call: Call) -> Json:
    deadline = time.monotonic() + call.params.get("WaitTimeSeconds", 0)
    while not (reply := call.forward(WaitTimeSeconds=0)).get("Messages") and time.monotonic() < deadline:
        call.account.turn.wait(deadline - time.monotonic())
    return reply
