"""One call of a step, and the receipt that says whether its outputs still follow from it.

A receipt lies beside the outputs and travels with them. It holds the step's code digest and
settings, and the content digests of its inputs and outputs. File times play no part.
"""

import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from secondsight.runtime.code import code_digest
from secondsight.runtime.files import CACHE, digest, read_json, write_json
from secondsight.workflow.contents import content_digest

Files = dict[str, str | list[str]]


@dataclass(frozen=True)
class Job:
    step: str
    """`module:function` inside the package. The fields below are its arguments."""
    inputs: Files
    outputs: Files
    settings: dict[str, Any]
    hints: dict[str, Any] = field(default_factory=dict)
    """Arguments that cannot change the result, such as which mirror serves a checked file."""
    watch: list[str] = field(default_factory=list)
    """Users' files and folders that it reads."""

    @property
    def module(self) -> str:
        return f"secondsight.{self.step.partition(':')[0]}"

    @property
    def name(self) -> str:
        return digest(self.files[0].as_posix())

    @property
    def files(self) -> list[Path]:
        return paths_in(self.outputs)

    def origin(self) -> dict[str, Any]:
        """Everything that the outputs follow from."""
        return {
            "code": [self.step, code_digest(self.module)],
            "settings": self.settings,
            "inputs": [content_digest(path) for path in paths_in(self.inputs)],
            "data": [content_digest(Path(path)) for path in self.watch],
        }

    def write_receipt(self, origin: dict[str, Any], files: list[Path]) -> None:
        write_json(self._receipt, origin | {"outputs": [content_digest(path) for path in files]})

    def outdated(self, files: list[Path] | None = None) -> str | None:
        """Why the outputs, or `files` in their place, do not hold. None if they do."""
        try:
            receipt = read_json(self._receipt)
        except (OSError, ValueError):
            return "it has no receipt"
        now = self.origin() | {"outputs": [content_digest(path) for path in files or self.files]}
        changed = [key for key, value in now.items() if receipt.get(key) != value]
        return f"its {changed[0]} changed" if changed else None

    def hold(self) -> None:
        """Link the outputs into the cache, before Snakemake deletes them to run the job."""
        if all(path.exists() for path in self.files):
            self.release()
            with suppress(OSError):  # without hard links, the job merely runs in full
                self._held[0].parent.mkdir(parents=True)
                for path, link in zip(self.files, self._held, strict=True):
                    link.hardlink_to(path)

    def restore(self) -> bool:
        """Put the held outputs back if they hold after all: what ran before changed nothing."""
        if not self._held[0].exists() or self.outdated(self._held):
            return False
        for path, link in zip(self.files, self._held, strict=True):
            path.unlink(missing_ok=True)
            path.hardlink_to(link)
        return True

    def release(self) -> None:
        shutil.rmtree(self._held[0].parent, ignore_errors=True)

    @property
    def _held(self) -> list[Path]:
        return [CACHE / "held" / self.name / str(place) for place in range(len(self.files))]

    @property
    def _receipt(self) -> Path:
        return self.files[0].parent / ".receipts" / f"{self.files[0].name}.json"


def paths_in(files: Files) -> list[Path]:
    groups = ([each] if isinstance(each, str) else each for each in files.values())
    return [Path(path) for group in groups for path in group]
