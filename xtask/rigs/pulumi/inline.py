"""`pulumi preview` and `pulumi up` for the project in this folder, with no language host."""

import argparse
import os
import runpy
import sys

from pulumi import automation


def program() -> None:
    runpy.run_path("__main__.py")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("action", choices=["preview", "up"])
    parser.add_argument("--replace", action="append")
    for flag in ["--diff", "--expect-no-changes", "--yes", "--skip-preview"]:
        parser.add_argument(flag, action="store_true")
    given = parser.parse_args()

    sys.path.insert(0, os.getcwd())
    options = automation.LocalWorkspaceOptions(work_dir=os.getcwd())
    stack = automation.select_stack("dev", "web", program, opts=options)
    run = stack.preview if given.action == "preview" else stack.up
    result = run(diff=given.diff, expect_no_changes=given.expect_no_changes, replace=given.replace)
    print(result.stdout)


main()
