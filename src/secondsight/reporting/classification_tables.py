"""The classification paper's ablation, the study of the ensemble, and each saved model's figure."""

import numpy as np

from secondsight.data.sources.catalogue import IMAGE_SETS
from secondsight.reporting import quoted
from secondsight.reporting.layout import Column, Table, figure
from secondsight.reporting.summary import Summary
from secondsight.reporting.wording import caption, comparisons
from secondsight.scoring.intervals import Measure
from secondsight.settings.run import Tables

_MEASURES: dict[str, Measure] = {"Accuracy": "accuracy", "Balanced accuracy": "balanced_accuracy"}
_PARTS = {
    "Multi-layer": {"multilayer", "multilayer_covariance", "ensemble", "self_trained"},
    "2nd order": {"covariance", "multilayer_covariance", "ensemble", "self_trained"},
    "Ensemble": {"ensemble", "self_trained"},
    "Unlabelled": {"self_trained"},
}


def ablation(summary: Summary, options: Tables) -> Table:
    rows = _rows(summary)
    columns = [
        Column(title, ["✓" if row in users else "–" for row in rows], "text")
        for title, users in _PARTS.items()
        if users & set(rows)
    ]
    notes, quotes = [], quoted.AKODAD_ACCURACY if options.quote_papers else {}
    for name, title in dataset_titles(summary).items():
        runs = [f"{name}/{row}" for row in rows]
        columns.append(Column(title, [summary.score(run) for run in runs]))
        if _is_imbalanced(summary, f"{name}/ensemble"):
            balanced = [summary.score(run, "balanced_accuracy") for run in runs]
            columns.append(Column(f"{title} (balanced)", balanced, short_title="(balanced)"))
        if name in quotes:
            figures = [quotes[name].get(row) for row in rows]
            columns.append(Column(f"{title} (quoted)", figures, short_title="(quoted)"))
        notes += _findings(summary, name, title)
    if any(column.short_title == "(balanced)" for column in columns):
        notes.append("Balanced accuracy is the mean of the classes' accuracies.")
    if quotes.keys() & summary.facts["datasets"]:
        notes.append("Quoted figures are Akodad et al.'s.")
    title = f"Ablation of the covariance ensemble: accuracy in percent. {_recipe(summary)}"
    return Table(caption(summary, options.ablation_caption or title), columns, notes, (5,))


def classification_study(summary: Summary, _options: Tables) -> Table:
    labels = {"ensemble": "Default ensemble"} | summary.facts["labels"]
    columns = [Column("Variant", list(labels.values()), "text")]
    for name, title in dataset_titles(summary).items():
        default, *variants = runs = [f"{name}/{row}" for row in labels]
        changes = [None, *(summary.gain(run, default) for run in variants)]
        several = len(summary.facts["datasets"]) > 1
        columns.append(Column(title, [summary.score(run) for run in runs]))
        columns.append(
            Column(f"{title} change" if several else "Change", changes, short_title="Change")
        )
    title = f"The ensemble's shape: accuracy in percent. By default: {_recipe(summary)}"
    return Table(caption(summary, title), columns, [], (1,))


def saved_models(summary: Summary, name: str) -> Table:
    """Which figure belongs to which file."""
    runs = [run for run in (f"{name}/final", f"{name}/ensemble") if run in summary.scored]
    files = [f"{run.rpartition('/')[2]}.safetensors" for run in runs]
    scored = [summary.scored[run] for run in runs]
    how = [
        _cross_validation(each)
        if run.endswith("/final")
        else f"fitted on {each['trained_on']:,} images, scored on {each['images']:,} others"
        for run, each in zip(runs, scored, strict=True)
    ]
    columns = [Column("Model", files, "text"), Column("Images", how, "text")]
    for title, measure in _MEASURES.items():
        scores = filter(None, (summary.score(run, measure) for run in runs))
        columns.append(Column(title, list(map(figure, scores))))  # as text: they are no rivals
    return Table(f"Use {files[0]}.", columns)


def dataset_titles(summary: Summary) -> dict[str, str]:
    names = summary.facts["datasets"]
    return {name: IMAGE_SETS[name].title if name in IMAGE_SETS else name for name in names}


def _rows(summary: Summary) -> list[str]:
    rows = dict.fromkeys(run.rpartition("/")[2] for run in summary.runs)
    return [row for row in rows if row != "final"]


def _is_imbalanced(summary: Summary, run: str) -> bool:
    """A split leaves equal classes one image apart at most."""
    sizes = summary.confusion(run).sum(1)
    return bool(np.ptp(sizes[sizes > 0]) > len(summary.settings["seeds"]))


def _findings(summary: Summary, name: str, title: str) -> list[str]:
    ensemble, self_trained, final = (
        f"{name}/{row}" for row in ("ensemble", "self_trained", "final")
    )
    sizes = "{trained_on:,} images trained on and {images:,} scored".format(
        **summary.scored[ensemble]
    )
    rivals = {"the first row": "plain", "the fourth": "multilayer_covariance"}
    gains = {rival: summary.gain(ensemble, f"{name}/{row}") for rival, row in rivals.items()}
    notes = comparisons(f"{title}, {sizes}: the ensemble", gains)
    if gain := summary.gain(self_trained, ensemble):
        subject = f"Self-training on {summary.scored[self_trained]['pool']:,} unlabelled images"
        notes += comparisons(subject, {"the ensemble": gain})
    if score := summary.score(final):
        how = _cross_validation(summary.scored[final])
        notes.append(f"The final model, which is not in the table, scores {figure(score)}: {how}.")
    return notes


def _cross_validation(final: dict) -> str:
    how = f"fitted on {final['images']:,} images and cross-validated on them"
    return how + (", before self-training" if final.get("pool") else "")


def _recipe(summary: Summary) -> str:
    chosen = summary.settings["classification"]
    backbone = chosen["features"]["backbone"]
    if chosen["solver"] == "closed_form":
        return f"{backbone}, solved in closed form."
    return (
        f"{backbone}, N = {chosen['members']['count']}, "
        f"d = {chosen['head']['channels']}, {chosen['head']['hidden']} hidden units."
    )
