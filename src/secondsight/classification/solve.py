"""The closed form's steps: the rows of the ablation, and the model to use."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from secondsight.classification import closed_form, mixture
from secondsight.classification.closed_form import Fit
from secondsight.classification.dataset import Dataset, rounded
from secondsight.classification.examples import Examples, mapped
from secondsight.classification.self_training import self_train
from secondsight.classification.views import harmless_views
from secondsight.models import classifier
from secondsight.models.features import FrozenFeatures
from secondsight.networks.heads import Solved
from secondsight.settings.classification import SolvedRow
from secondsight.training.loop import write_curve

_KEPT_EXAMPLES = 2000
_FALSE_ALARMS = 0.02
"""The share of ordinary images that are marked as unfamiliar."""


def score_rows(
    prepared: Path,
    features: Path,
    rows: Path,
    names: list[SolvedRow],
    scores: list[Path],
    curves: list[Path],
    models: list[Path] | None = None,
    unlabelled: Path | None = None,
    rounds: int = 0,
) -> None:
    """Fit each named row on the split's training images, and score it on the others."""
    data = Dataset(prepared, features, rows, unlabelled)
    views = harmless_views(data.maps, data.examples(data.train))
    examples, lengths = data.examples(data.train, views), data.index.channels
    head = remembering(examples, lengths)
    extractor = FrozenFeatures(data.index.recipe) if models else None
    for at, name in enumerate(names):
        chosen = mixture.choose(examples, lengths, name)
        facts = _facts(examples, chosen)
        if name == "self_trained":
            _take(head, self_train(examples, data.pool, chosen, rounds))
            facts["pool"] = len(data.pool)
        else:
            _take(head, closed_form.fit(examples, chosen))
        spec = data.spec(name, views, examples=len(head.examples))
        chances = mapped(examples.vectors, data.scored, head).softmax(1)
        data.record(scores[at], spec, data.scored, chances, **facts)
        write_curve(curves[at], list(enumerate(chosen.losses, 1)))
        if models and extractor:
            classifier.save(models[at], spec, head.state_dict(), extractor)


def fit_final(
    prepared: Path,
    features: Path,
    rows: Path,
    score: Path,
    model: Path,
    unlabelled: Path | None = None,
    rounds: int = 0,
) -> None:
    """Fit the ensemble on every image but the user's own test part, and cross-validate it."""
    data = Dataset(prepared, features, rows, unlabelled)
    has_test_part = all("part" in item for item in data.store.items)
    used = data.train if has_test_part else torch.cat([data.train, data.scored])
    views = harmless_views(data.maps, data.examples(used))
    examples, lengths = data.examples(used, views), data.index.channels
    chosen = mixture.choose(examples, lengths)
    fit, facts = closed_form.fit(examples, chosen), _facts(examples, chosen)
    chances = closed_form.cross_validated(examples, fit, lengths).softmax(1)
    if unlabelled:
        fit, facts["pool"] = self_train(examples, data.pool, chosen, rounds), len(data.pool)
    head = remembering(examples, lengths)
    _take(head, fit)
    spec = data.spec("final", views, examples=len(head.examples))
    data.record(score, spec, used, chances, doubt=rounded(doubt(chances, examples)), **facts)
    classifier.save(model, spec, head.state_dict(), FrozenFeatures(spec.features))


def doubt(chances: Tensor, examples: Examples) -> Tensor:
    """How unlikely each label is to the fit without it. A class's only image is not doubted."""
    return (1 - chances[range(len(examples)), examples.labels]) * examples.testable


def remembering(examples: Examples, lengths: list[int]) -> Solved:
    """A head with no weights yet, which knows how near to an example a new image usually lies."""
    kept = examples[examples.in_turn()[:_KEPT_EXAMPLES]]
    head = Solved(lengths, examples.classes, len(kept)).requires_grad_(False)
    head.examples = mapped(kept.vectors, kept.rows, head.gist)
    likeness = (head.examples @ head.examples.T).masked_fill(
        kept.groups[:, None] == kept.groups, -1
    )
    head.least_likeness = likeness.amax(1).quantile(_FALSE_ALARMS, interpolation="lower")
    return head


def _take(head: Solved, fit: Fit) -> None:
    head.linear.load_state_dict({"weight": fit.weight, "bias": fit.bias})


def _facts(examples: Examples, chosen: mixture.Mixture) -> dict[str, Any]:
    return {"trained_on": len(examples), "shares": chosen.shares, "penalty": chosen.penalty}
