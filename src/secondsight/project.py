"""What a project's Snakefile imports."""

from pathlib import Path


def template() -> Path:
    """The workflow's files: inside an installed package, or at the root of a checkout."""
    package = Path(__file__).resolve().parent
    return package / "template" if (package / "template").is_dir() else package.parents[1]
