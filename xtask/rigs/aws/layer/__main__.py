"""Usage: python -m layer COMMAND...

Runs the command with the rig's address in its environment. Fails if the command does, or if a request or a
path read from a reply disagreed with AWS's models.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from . import control, models, server
from .account import HOST_KEY, PROFILE_KEY, SECRET


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        reads, profiles = Path(folder, "reads"), Path(folder, "credentials")
        reads.touch()
        profiles.write_text(f"[rig]\naws_access_key_id={PROFILE_KEY}\naws_secret_access_key={SECRET}\n")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
            "AWS_ACCESS_KEY_ID": HOST_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": str(profiles),
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "*",
            "LOWTIDE_AWS_RIG": server.listen(control.handle),
            "LOWTIDE_AWS_RIG_READS": str(reads),
        }
        status = subprocess.run(sys.argv[1:], env=environment, check=False).returncode
        paths = set(reads.read_text().split())
    unknown = {f"no reply has {path}" for path in paths if not models.has_path(path)}
    problems = sorted(server.VIOLATIONS | unknown)
    print(f"{len(server.CHECKED)} operations and {len(paths)} reply paths checked against AWS's models")
    for problem in problems:
        print("error:", problem, file=sys.stderr)
    return 1 if status or problems else 0


sys.exit(main())
