"""Each step's declared version, so that an upgrade reruns only the steps whose results it changes.

versions.json ties a version to the digest of the code that was released under it. Edited code
has no version, and is judged by its digest. Before a release, run

    python -m secondsight.workflow.versions [FUNCTION ...]

It raises the version of every step whose code has changed, but for the functions named, which you
thereby declare to give the same results as before.
"""

import sys
from collections.abc import Collection, Iterable
from pathlib import Path

from secondsight.runtime.code import code_digest
from secondsight.runtime.files import read_json, write_json

DECLARED = Path(__file__).with_name("versions.json")


def version_of(function: str) -> int | None:
    declared = read_json(DECLARED).get(function, {})
    return declared["version"] if declared.get("code") == code_digest(function) else None


def declare(functions: Iterable[str], same_results: Collection[str] = ()) -> None:
    before, now = read_json(DECLARED), {}
    for function in sorted(set(functions)):
        version = before.get(function, {}).get("version", 0)
        if not version or (version_of(function) is None and function not in same_results):
            version += 1
            print(f"{function} is now at version {version}.")
        now[function] = {"version": version, "code": code_digest(function)}
    # A step that is gone keeps its entry, lest its name return with a number already used.
    write_json(DECLARED, before | now)


if __name__ == "__main__":
    from secondsight.workflow.plan import STEPS

    declare((step.function for step in STEPS.values()), sys.argv[1:])
