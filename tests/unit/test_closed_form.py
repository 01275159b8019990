"""The closed form's mathematics, on made-up vectors."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from torch.nn.functional import normalize

from secondsight.classification import closed_form, mixture, ridge
from secondsight.classification.examples import Examples
from secondsight.classification.self_training import self_train
from secondsight.classification.solve import doubt, remembering
from secondsight.classification.views import harmless_views

LENGTHS = [40, 40, 40]
"""One layer's covariance and mean, and the class token."""


def blobs(counts, noise=2.0, seed=0):
    """Each class's vectors lie around a centre that is the same for every seed."""
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    centres = torch.randn(32, 3, 40, generator=torch.Generator().manual_seed(99))
    spread = torch.randn(len(labels), 3, 40, generator=torch.Generator().manual_seed(seed))
    return normalize(centres[labels] + noise * spread, dim=2).flatten(1), labels


def examples_of(vectors, labels, groups=None):
    rows = torch.arange(len(labels))
    groups = rows if groups is None else groups
    return Examples(vectors.__getitem__, rows, labels, groups, int(labels.max()) + 1)


def solved(examples):
    return closed_form.fit(examples, mixture.choose(examples, LENGTHS))


def logits(fit, vectors):
    return vectors @ fit.weight.T + fit.bias


def accuracy(fit, vectors, labels):
    return (logits(fit, vectors).argmax(1) == labels).float().mean().item()


@given(st.integers(0, 999), st.integers(1, 30), st.integers(2, 12))
def test_leave_one_out_equals_refitting(seed, width, group_count):
    torch.manual_seed(seed)
    x, targets = torch.randn(24, width).double(), torch.randn(24, 3).double()
    weights, groups = torch.rand(24).double() + 0.1, torch.randperm(24) ** 2 % 23 % group_count
    found = ridge.solve(x.clone(), targets, weights, groups, 0.3)

    def refitted(kept):
        return torch.tensor(Ridge(0.3).fit(x[kept], targets[kept], weights[kept]).predict(x))

    torch.testing.assert_close(x @ found.weight + found.bias, refitted(groups >= 0))
    for group in groups.unique():
        out = groups == group
        torch.testing.assert_close(found.held_out[out], refitted(~out)[out], atol=5e-3, rtol=5e-3)


def test_the_stored_layer_is_ridge_regression_on_the_mixed_vectors():
    examples, (new, _) = examples_of(*blobs([9, 5, 7])), blobs([4] * 3, seed=1)
    chosen = mixture.choose(examples, LENGTHS)
    fit = closed_form.fit(examples, chosen)
    mixed = chosen(examples.vectors(examples.rows))
    scores = (
        Ridge(chosen.penalty).fit(mixed, examples.targets, examples.weights).predict(chosen(new))
    )
    ours, theirs = logits(fit, new).diff(dim=0), torch.tensor(scores).float().diff(dim=0)
    torch.testing.assert_close(ours / ours.norm(), theirs / theirs.norm(), atol=1e-3, rtol=0)


def test_a_large_set_is_solved_in_the_span_of_a_few_images(monkeypatch):
    monkeypatch.setattr(closed_form, "LANDMARKS", 40)
    monkeypatch.setattr(mixture, "SAMPLE", 40)
    examples = examples_of(*blobs([600, 600, 10]))
    chosen = mixture.choose(examples, LENGTHS)
    space = closed_form.Embedding(examples.vectors, examples.rows, examples.in_turn(), chosen)
    assert space.points.shape == (1210, 40)
    assert accuracy(closed_form.fit(examples, chosen), *blobs([50] * 3, seed=1)) > 0.95


def test_a_member_that_knows_nothing_loses_its_weight():
    vectors, labels = blobs([30] * 5, noise=3)
    vectors[:, :40] = vectors[torch.randperm(150, generator=torch.manual_seed(0)), :40]
    assert mixture.choose(examples_of(vectors, labels), LENGTHS).shares[0] < 0.3


def test_copies_do_not_vouch_for_each_other():
    vectors, _ = blobs([60], noise=10)
    labels, groups = torch.arange(60).repeat(3) % 2, torch.arange(60).repeat(3)
    examples = examples_of(vectors.repeat(3, 1), labels, groups)
    held_out = closed_form.cross_validated(examples, solved(examples), LENGTHS)
    assert (held_out.argmax(1) == labels).float().mean() < 0.65
    assert held_out.softmax(1).amax(1).mean() < 0.65


def test_probabilities_are_as_sure_as_they_are_right():
    fit, test = solved(examples_of(*blobs([40] * 6, 4))), blobs([300] * 6, 4, seed=1)
    confidence = logits(fit, test[0]).softmax(1).amax(1).mean().item()
    assert 0.6 < confidence < 0.95
    assert confidence == pytest.approx(accuracy(fit, *test), abs=0.05)


def test_a_rare_class_is_found():
    fit, (vectors, labels) = solved(examples_of(*blobs([200, 200, 6], 3))), blobs([99] * 3, 3, 1)
    assert accuracy(fit, vectors[labels == 2], labels[labels == 2]) > 0.75


def test_one_image_a_class_is_enough():
    examples = examples_of(*blobs([1, 1, 1], noise=1))
    fit = solved(examples)
    assert accuracy(fit, *blobs([20] * 3, 1, seed=1)) > 0.95
    assert not doubt(fit.held_out.softmax(1), examples).any()


def test_flipped_labels_are_the_most_doubtful():
    vectors, labels = blobs([25] * 4)
    labels[::20] = (labels[::20] + 1) % 4
    examples = examples_of(vectors, labels)
    doubts = doubt(solved(examples).held_out.softmax(1), examples)
    assert set(doubts.topk(5).indices.tolist()) == {0, 20, 40, 60, 80}


def test_images_of_no_known_class_are_marked():
    head, (vectors, labels) = (
        remembering(examples_of(*blobs([50] * 2, 1)), LENGTHS),
        blobs([99] * 3, 1, 1),
    )
    marks = head.is_unfamiliar(vectors).float()
    assert marks[labels < 2].mean() < 0.08
    assert marks[labels == 2].mean() > 0.9


@pytest.mark.parametrize(
    "pool, least_gain",
    [([60] * 4, 0.04), ([192, 16, 16, 16], -0.005), ([60] * 8, -0.005), ([0], 0)],
    ids=["even", "lopsided", "half strays", "empty"],
)
def test_self_training_helps_or_does_no_harm(pool, least_gain):
    gains, test = [], blobs([200] * 4, 3, seed=50)
    for seed in range(3):
        (labelled, labels), (unlabelled, _) = blobs([4] * 4, 3, seed), blobs(pool, 3, seed + 9)
        examples = examples_of(torch.cat([labelled, unlabelled]), labels)
        chosen, rows = mixture.choose(examples, LENGTHS), 16 + torch.arange(sum(pool))
        after, before = self_train(examples, rows, chosen, 6), closed_form.fit(examples, chosen)
        gains.append(accuracy(after, *test) - accuracy(before, *test))
    assert sum(gains) / 3 >= least_gain


@pytest.mark.parametrize("signs", [3, 10])
def test_a_view_that_ruins_one_small_pair_of_classes_is_left_out(signs):
    counts = [signs] * 2 + [20] * 21
    (upright, labels), (other, _) = blobs(counts, 1), blobs(counts, 1, seed=1)
    mirrored = torch.cat([other[: 2 * signs].flip(0), other[2 * signs :]])
    maps = torch.stack([upright, mirrored, other], 1)[:, :, None, None]
    assert harmless_views(maps, examples_of(upright, labels)) == [0, 2]
