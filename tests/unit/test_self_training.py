from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from secondsight.models.features import Recipe
from secondsight.models.segmenter import Segmenter, SegmenterSpec
from secondsight.networks.backbones import Taps
from secondsight.networks.batch import Batch
from secondsight.networks.light import LATTICE, LightNet
from secondsight.networks.sensor import Sensor, picture
from secondsight.networks.smoothing import smooth
from secondsight.segmentation import losses, pseudo, shares, sparse
from secondsight.segmentation.augment import cutmix, zoom
from secondsight.segmentation.evaluate import error_sums
from secondsight.segmentation.review import worth_labelling
from secondsight.segmentation.views import Trust
from secondsight.settings.segmentation import Loss, Network, PseudoLabels

seeds = st.integers(0, 999)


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
        sparse.expand(packed[None], 13)[0], top / top.sum(0) * kept, atol=0.002, rtol=0
    )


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
    encoded = Sensor("depth", 1, 1, format=2).encode(depth)[0]
    torch.testing.assert_close(encoded[2:, 40, 30], torch.tensor([1.0, 0, 0, 1]), atol=1e-4, rtol=0)
    assert encoded[1, 35:].std() < 1e-4
    assert (encoded[:, :20] == 0).all()


def test_depth_errors_skip_holes():
    sums = error_sums(torch.tensor([2.2, 1, 5]), torch.tensor([2, 2, torch.nan]))
    assert sums.tolist() == pytest.approx([2, 0.6, 1.04, 1])


def test_smoothing_mends_a_speck_and_stops_at_a_depth_edge():
    right = (torch.arange(20) >= 10).float().expand(1, 1, 20, 20)
    truth, sensor = torch.cat([1 - right, right], 1), Sensor("depth", 0, 1)
    specked = truth.clone()
    specked[0, :, 5, 9] = torch.tensor([0.0, 1])
    surfaces = sensor.surfaces(sensor.encode(1 + right))[:, :1]
    smoothed = smooth(specked, torch.zeros(1, 3, 20, 20), surfaces, 2)
    assert torch.equal(smoothed.argmax(1), truth.argmax(1))


@pytest.mark.parametrize("arm", ["rgb", "rgbd"])
def test_each_arm_is_smoothed_on_what_it_sees(arm):
    torch.manual_seed(0)
    recipe = Recipe(Taps("unused", (42, 56)), ("upright",), (3, 4))
    sensor = Sensor("depth", 0, 1, format=2)
    spec = SegmenterSpec(
        "segmenter", arm, Network(), (42, 56), ["a", "b"], [0, 1], sensor, recipe, 8, 3
    )
    model = Segmenter(spec).eval()
    batch = spec.inputs(torch.ones(1, 3, 24, 32).byte(), torch.ones(1, 1, 24, 32))
    batch.features = torch.randn(1, 8, 3, 4)
    raw, predicted = model.outputs(batch)[0].softmax(1), model.predict(batch)
    torch.testing.assert_close(predicted.sum(1), raw.sum(1))
    assert predicted[0, 0].std() < raw[0, 0].std() * 0.75


def random_head():
    torch.manual_seed(0)
    head = LightNet(8, 16, 3, sensor_channels=3, sensor_features=True).eval()
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    maps = torch.randn(2, 8, 3, 4), torch.randn(2, 8, 3, 4)
    return head, Batch(255 * torch.rand(2, 3, 24, 32), torch.rand(2, 3, 24, 32), *maps)


@pytest.mark.parametrize("top, left", [(0, 0), (1, 3), (2, 2)])
def test_a_lattice_holds_the_pixels_of_the_whole_output(top, left):
    head, batch = random_head()
    whole = head(batch)[0][..., top::LATTICE, left::LATTICE]
    batch.lattice = top, left
    # The first row and column see padding where the whole image has pixels.
    torch.testing.assert_close(head(batch)[0][..., 1:, 1:], whole[..., 1:, 1:])


def test_without_readings_a_student_is_its_colour_half():
    head, batch = random_head()
    colour = LightNet(8, 16, 3).eval()
    colour.load_state_dict(head.state_dict(), strict=False)
    assert not torch.allclose(head(batch)[0], colour(batch)[0])
    batch.sensor.zero_()
    torch.testing.assert_close(head(batch)[0], colour(batch)[0])


@given(seed=seeds, bands=st.integers(1, 13))
def test_a_picture_ignores_the_unit_and_the_level(seed, bands):
    torch.manual_seed(seed)
    readings = torch.rand(1, bands, 20, 20)
    readings[..., :3, :] = torch.nan
    shown = picture(readings)
    assert shown.shape == (1, 3, 20, 20) and (shown[..., :3, :] == 0).all()
    assert (shown - picture(300 + 40 * readings)).abs().max() <= 1
    assert shown.std() > 10


@pytest.mark.parametrize("value", [7, torch.nan])
def test_a_constant_or_empty_sensor_encodes_to_finite_channels(value):
    readings = torch.full((2, 2, 8, 8), float(value))
    sensor = Sensor.fitted(list(readings), "radar", None)
    encoded = sensor.encode(readings)
    assert encoded.shape[1] == sensor.channels and (encoded[:, :-1] == 0).all()
    assert (encoded[:, -1] == (value == 7)).all()


def test_labels_of_the_mirrored_view_are_mirrored_back():
    left = (torch.arange(8) < 3).float().expand(1, 1, 8, 8)
    frame = torch.cat([left, 1 - left], 1)
    pool = SimpleNamespace(
        can_mirror=True, inputs=lambda _, mirror: Batch(frame.flip(3) if mirror else frame)
    )
    copying = SimpleNamespace(predict=lambda batch: batch.rgb)
    assert torch.equal(pseudo.teacher_labels(pool, copying, 0), frame)


@given(seed=seeds)
def test_a_view_is_trusted_for_its_frames_and_not_for_their_usual_layout(seed):
    torch.manual_seed(seed)
    layout, own = 3 * torch.randn(1, 3, 6, 6), torch.randn(40, 3, 6, 6)
    teacher, view = (layout + own).softmax(1), (layout + own + torch.randn_like(own)).softmax(1)
    assert Trust.of(view, teacher).is_shown
    assert not Trust.of(view.roll(1, 0), teacher).is_shown
    assert not Trust.of(torch.full_like(view, 1 / 3), teacher).is_shown


@given(seed=seeds)
def test_class_weights_undo_a_bias(seed):
    torch.manual_seed(seed)
    logits = 2 * torch.randn(4, 3, 30, 30) + torch.tensor([3.0, 0, -1])[:, None, None]
    wanted = shares.class_shares(logits.softmax(1))
    biased = (logits + torch.randn(3, 1, 1) / 2).softmax(1)
    found = shares.class_shares(biased * shares.class_weights(biased, wanted))
    torch.testing.assert_close(found, wanted, rtol=0.05, atol=0.002)


def test_the_ranking_passes_over_a_frame_like_one_already_chosen():
    looks = torch.tensor([[1.0, 0], [1, 0], [0, 1], [-1, 0]])
    ranking = worth_labelling(torch.tensor([0.9, 0.8, 0.5, 0]), looks)
    assert [row for row, _ in ranking] == [0, 2, 1, 3]
