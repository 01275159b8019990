"""One self-contained HTML page with a run's tables, figures, settings and versions."""

import base64
from pathlib import Path

import jinja2
import yaml

from secondsight.reporting import tables
from secondsight.runtime.files import read_json
from secondsight.settings.run import Tables

_CAPTIONS = {
    "rounds": "mIoU by round. With several seeds, bars show their standard deviation.",
    "confusion": "Confusions, summed over seeds.",
    "examples": "The first seed's last student. Measured and estimated readings share one scale.",
    "duplicates": "Removed frames above the scored frames that they match; duplicates.csv has all.",
    "gradcam": "Grad-CAM: where each row of the ablation finds evidence for its answer.",
    "curves": "Training loss of the first seed.",
}


def write(summaries: list[Path], figures: list[Path], options: Tables, page: Path) -> None:
    sections = []
    for summary in map(read_json, summaries):
        task = summary["task"]
        build = tables.segmentation if task == "segmentation" else tables.ablation
        own = [path for path in figures if path.parts[path.parts.index("figures", 2) + 1] == task]
        folders = list(dict.fromkeys(path.parent for path in own))
        titles = tables.dataset_titles(summary).values() if task == "classification" else [None]
        groups = [
            (title, [_embed(path) for path in own if path.parent == folder])
            for title, folder in zip(titles, folders, strict=True)
        ]
        record = {key: summary[key] for key in ("code", "environments", "settings")}
        record_text = yaml.safe_dump(
            record, sort_keys=False, allow_unicode=True, default_flow_style=None
        )
        sections.append((task, build(summary, options), groups, record_text))
    template = jinja2.Template(
        Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True
    )
    page.write_text(
        template.render(preset=summary["settings"]["preset"], sections=sections), "utf-8"
    )


def _embed(path: Path) -> tuple[str, str]:
    return _CAPTIONS[path.stem], base64.b64encode(path.read_bytes()).decode()
