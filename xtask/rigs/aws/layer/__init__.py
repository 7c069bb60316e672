"""moto behind a layer that checks requests against botocore's models, injects faults and fills gaps.

A request passes `server` (signature, model), `Account.admit` (credentials, policy, faults), a function in
`gaps` if there is one for its operation, and then moto.
"""
