"""Reserved instances and savings plans, which moto lacks.

Settings: `reserved` is a list of a type, a count and a zone or null. `savings_plan` is the
dollars an hour of one compute plan, whose rates are 70% of on-demand.
"""

from ..account import Call, gap
from ..models import Json
from .market import TYPES


@gap("ec2", "DescribeReservedInstances")
def reserved(call: Call) -> Json:
    terms = {"ProductDescription": "Linux/UNIX", "InstanceTenancy": "default", "State": "active"}
    return {
        "ReservedInstances": [
            terms
            | {"InstanceType": name, "InstanceCount": count}
            | ({"AvailabilityZone": zone} if zone else {})
            for name, count, zone in call.account.settings.get("reserved", [])
        ]
    }


@gap("savingsplans", "DescribeSavingsPlans")
def plans(call: Call) -> Json:
    usd = call.account.settings.get("savings_plan")
    plan = {"savingsPlanId": "plan", "savingsPlanType": "Compute", "commitment": str(usd)}
    return {"savingsPlans": [plan] if usd else []}


@gap("savingsplans", "DescribeSavingsPlanRates")
def rates(call: Call) -> Json:
    return {
        "searchResults": [
            {"rate": f"{it.on_demand * 0.7:.4f}", "properties": [{"name": "instanceType", "value": name}]}
            for name, it in TYPES.items()
        ]
    }
