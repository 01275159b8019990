import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from torch.nn import functional

from secondsight.models.features import Recipe
from secondsight.models.segmenter import Batch, Model, SegmenterSpec
from secondsight.networks.backbones import Taps
from secondsight.networks.sensor import Sensor
from secondsight.networks.smoothing import smooth
from secondsight.scoring import metrics as scores
from secondsight.segmentation import losses, pseudo, sparse
from secondsight.segmentation.augment import cutmix, zoom
from secondsight.segmentation.evaluate import error_sums
from secondsight.settings.segmentation import Loss, Network, PseudoLabels

seeds = st.integers(0, 999)


@given(seed=seeds, classes=st.integers(2, 40))
def test_scores_equal_scikit_learns(seed, classes):
    truth, guess = np.random.default_rng(seed).integers(classes, size=(2, 200), dtype=np.uint8)
    truth[:20] = 255
    matrix = sum(
        map(scores.confusion_matrix, np.split(truth, 4), np.split(guess, 4), [classes] * 4)
    )
    pairs = truth[20:], guess[20:]
    assert scores.mean_iou(matrix) == pytest.approx(
        100 * metrics.jaccard_score(*pairs, average="macro")
    )
    assert scores.accuracy(matrix) == pytest.approx(100 * metrics.accuracy_score(*pairs))


@given(seed=seeds)
def test_the_loss_is_cross_entropy_plus_the_smoothed_divergence(seed):
    torch.manual_seed(seed)
    logits, target = torch.randn(2, 5, 3, 4), torch.randn(2, 5, 3, 4).softmax(1)
    target[1] = 0
    ours = losses.segmentation_loss(
        logits, target, Loss(kl_weight=0.7, smoothing=0.1, dice_weight=0)
    )
    logits, target = (each[0].flatten(1).T for each in (logits, target))
    smoothed = (0.9 * logits.softmax(1) + 0.02).log(), 0.9 * target + 0.02
    divergence = functional.kl_div(*smoothed, reduction="batchmean")
    torch.testing.assert_close(ours, functional.cross_entropy(logits, target) + 0.7 * divergence)


def test_a_batch_of_void_or_holes_costs_nothing():
    logits = torch.randn(2, 4, 3, 3, requires_grad=True)
    holes = losses.reading_target(torch.full((2, 1, 3, 3), torch.nan))
    loss = losses.segmentation_loss(logits, torch.zeros(2, 4, 3, 3), Loss())
    loss = loss + losses.reading_loss(logits[:, :1], holes)
    loss.backward()
    assert loss == 0
    assert (logits.grad == 0).all()


@given(seed=seeds, portion=st.floats(0.05, 0.95))
def test_thresholds_equal_those_from_sorting(seed, portion):
    torch.manual_seed(seed)
    logits = torch.randn(5, 4, 10, 10) * 2
    logits[:, 3] = -50  # a class that the teacher never predicts
    thresholds = pseudo.class_thresholds(iter(logits.softmax(1)), portion)
    confidence, classes = logits.softmax(1).max(1)
    for index in range(3):
        ranked = confidence[classes == index].sort(descending=True).values.tolist()
        assert thresholds[index].item() == pytest.approx(
            ranked[int(portion * len(ranked)) - 1], abs=2e-5
        )
    assert thresholds[3] == 1


def test_the_portion_grows_as_in_cbst():
    cbst = PseudoLabels(portion=0.2, portion_step=0.05)
    assert [pseudo.portion_in(at, cbst) for at in (1, 3, 20)] == pytest.approx([0.2, 0.3, 0.5])
    assert pseudo.portion_in(3, PseudoLabels()) == 1


@given(seed=seeds)
def test_sparse_labels_keep_three_classes_in_six_bytes(seed):
    torch.manual_seed(seed)
    probabilities, kept = torch.randn(13, 4, 5).softmax(0), torch.rand(4, 5) < 0.7
    packed = sparse.compress(probabilities, kept, 3)
    top = probabilities * (probabilities >= probabilities.topk(3, 0).values[-1])
    assert packed.nbytes == 6 * 20
    torch.testing.assert_close(
        sparse.expand(packed, 13), top / top.sum(0) * kept, atol=0.002, rtol=0
    )


def test_smoothing_mends_a_speck_and_stops_at_a_depth_edge():
    right = (torch.arange(20) >= 10).float().expand(1, 20, 20)
    truth = torch.cat([1 - right, right])
    specked = truth.clone()
    specked[:, 5, 9] = torch.tensor([0.0, 1])
    encoded = Sensor("depth", 0, 1).encode(1 + right[None])[0] * torch.eye(5)[0, :, None, None]
    smoothed = smooth(specked, torch.zeros(3, 20, 20), encoded, 2)
    assert torch.equal(smoothed.argmax(0), truth.argmax(0))


@pytest.mark.parametrize("arm", ["rgb", "rgbd"])
def test_only_a_model_with_the_sensor_smooths_its_predictions(arm):
    torch.manual_seed(0)
    recipe = Recipe(Taps("unused", (42, 56)), ("upright",), (3, 4))
    sensor = Sensor("depth", 0, 1)
    model = Model(
        SegmenterSpec(
            "segmenter", arm, Network(), (42, 56), ["a", "b"], [0, 1], sensor, recipe, 8, 3
        )
    )
    model.network.eval()
    batch = model.batch(torch.ones(1, 3, 12, 16), torch.ones(1, 1, 12, 16), torch.randn(1, 3, 4, 8))
    raw, predicted = model(batch)[0].softmax(1), model.predict(batch)
    torch.testing.assert_close(predicted.sum(1), raw.sum(1))
    assert (predicted[0, 0].std() < raw[0, 0].std() / 2) == (arm == "rgbd")


@pytest.mark.parametrize("seed", range(3))
def test_noise_moves_images_and_targets_together(seed):
    torch.manual_seed(seed)
    coarse = torch.rand(4, 3, 6, 8)
    fine = functional.interpolate(coarse, scale_factor=4)
    batch = Batch(fine.clone(), features=coarse, target=fine.clone())
    cutmix(batch, 1, 6, 8)
    assert not torch.equal(batch.rgb, fine)
    assert torch.equal(batch.target, functional.interpolate(batch.features, scale_factor=4))
    zoomed = zoom(Batch(fine, target=fine.clone()), 2)
    assert torch.equal(zoomed.rgb, zoomed.target)
    assert not torch.equal(zoomed.rgb, fine)


def test_a_floor_is_level_and_holes_are_zero():
    rows = ((torch.arange(48) + 0.5) * 10 - 240) / 519
    depth = (1.5 / rows).where(rows > 0.1, torch.nan)[:, None].expand(1, 1, 48, 64)
    encoded = Sensor("depth", 1, 1).encode(depth)[0]
    torch.testing.assert_close(encoded[2:, 40, 30], torch.tensor([1.0, 0, 0]), atol=1e-4, rtol=0)
    assert encoded[1, 35:].std() < 1e-4
    assert (encoded[:, :20] == 0).all()


def test_depth_errors_skip_holes():
    sums = error_sums(torch.tensor([2.2, 1, 5]), torch.tensor([2, 2, torch.nan]))
    assert sums.tolist() == pytest.approx([2, 0.6, 1.04, 1])
