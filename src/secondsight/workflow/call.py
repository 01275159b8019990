"""One call of a step's function, and the receipt that says whether its outputs still hold.

A receipt lies beside the outputs and travels with them. It holds the function's code digest and
settings, and the content digests of its inputs and outputs. File times play no part.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from secondsight.runtime.code import code_digest
from secondsight.runtime.files import digest, read_json, write_json
from secondsight.workflow.contents import content_digest
from secondsight.workflow.versions import version_of

Files = dict[str, str | list[str]]
MISSING = "it is missing"
DISK_FULL = "The disk is full. Free some and run the same command: finished work is kept."
RUNNER = "secondsight.workflow.runner"
NOTE, ERROR = "Note: ", "Error: "
"""These mark the lines of a job's log that the console shows."""


@dataclass(frozen=True)
class Call:
    function: str
    """`module:function` inside the package. The fields below are as in `step.Arguments`."""
    outputs: Files
    inputs: Files = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    hints: dict[str, Any] = field(default_factory=dict)
    watch: list[str] = field(default_factory=list)
    exact: bool = False
    """Whether it names a backbone, and the user has asked for plain float32."""

    @property
    def name(self) -> str:
        return digest(self.files[0].as_posix())

    @property
    def files(self) -> list[Path]:
        return paths_in(self.outputs)

    def origin(self) -> dict[str, Any]:
        """Everything that the outputs follow from."""
        return {
            "code": code_digest(self.function),
            "settings": self.settings,
            "precision": "float32" if self.exact else "fastest",
            "inputs": [content_digest(path) for path in paths_in(self.inputs)],
            "data": [content_digest(Path(path)) for path in self.watch],
        }

    def write_receipt(self, origin: dict[str, Any], files: list[Path]) -> None:
        outputs = [content_digest(path) for path in files]
        write_json(self._receipt, origin | {"version": self._version, "outputs": outputs})

    def outdated(self) -> str | None:
        """Why the outputs do not hold. None if they do."""
        if not all(path.exists() for path in self.files):
            return MISSING
        try:
            receipt = read_json(self._receipt)
        except (OSError, ValueError):
            return "it has no receipt"
        if len(receipt.get("outputs", ())) != len(self.files):
            return MISSING  # another rule's, as when Snakemake weighs two that write one file
        now = self.origin() | {"outputs": [content_digest(path) for path in self.files]}
        if self._version and receipt.get("version") == self._version:
            del now["code"]
        changed = [key for key, value in now.items() if receipt.get(key) != value]
        return f"its {changed[0]} changed" if changed else None

    @property
    def _version(self) -> str | None:
        version = version_of(self.function)
        return f"{self.function} {version}" if version else None

    @property
    def _receipt(self) -> Path:
        return self.files[0].parent / ".receipts" / f"{self.files[0].name}.json"


def paths_in(files: Files) -> list[Path]:
    groups = ([each] if isinstance(each, str) else each for each in files.values())
    return [Path(path) for group in groups for path in group]
