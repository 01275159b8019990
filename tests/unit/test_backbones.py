"""Backbones, their 8-bit form, and the cache of their features."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from support.gpu import NoWaiting, pretend_gpu

from secondsight.data import store
from secondsight.data.sample import Sample
from secondsight.models import features
from secondsight.models.features import FrozenFeatures, Recipe, frozen
from secondsight.networks import int8, pretrained
from secondsight.networks.backbones import Backbone, Taps, resize
from secondsight.runtime import hardware
from secondsight.runtime.errors import UserError
from secondsight.training.cache import FOLDER, Index, extract

DINO = "vit_small_patch14_dinov2.lvd142m"
SMALL_VIT = {"embed_dim": 48, "depth": 4, "num_heads": 2}


def own_weights(folder, architecture="vit_tiny_patch16_224", seed=0, **options):
    """A folder as timm saves a user's own model."""
    options = options or SMALL_VIT
    torch.manual_seed(seed)
    network = timm.create_model(architecture, **options)
    torch.nn.init.normal_(network.cls_token)  # some start it below a norm's epsilon
    config = {"architecture": architecture, "model_args": options}
    config["pretrained_cfg"] = network.pretrained_cfg | {"custom_load": False}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(network.state_dict(), folder / "model.safetensors")
    pretrained.fetch.cache_clear()
    return f"local-dir:{folder}"


def scene(size, seed=0):
    """Flat patches with edges, and a little noise."""
    generator = torch.Generator().manual_seed(seed)
    patches = torch.rand(1, 3, 3, 4, generator=generator)
    noise = torch.rand(1, 3, *size, generator=generator)
    return 245 * torch.nn.functional.interpolate(patches, size) + 10 * noise


def test_8_bit_maps_follow_float32_by_day_and_by_night():
    images = torch.cat([scene((112, 140)), scene((112, 140), 1) / 10])
    with hardware.using("cpu"):
        fast = frozen(Taps(DINO, (112, 140)))
    plain = copy.deepcopy(fast).float()
    (maps, token), (exact_maps, exact_token) = fast.with_token(images), plain.with_token(images)
    for ours, exact in zip([*maps, token], [*exact_maps, exact_token], strict=True):
        assert not ours.equal(exact)
        assert torch.cosine_similarity(ours, exact).reshape(2, -1).mean(1).min() > 0.98
    torch.testing.assert_close(fast(images[1:])[-1], maps[-1][1:], atol=0.5, rtol=0.1)
    assert copy.deepcopy(fast)(images)[-1].equal(maps[-1])


@pytest.mark.parametrize("inputs", [64, 33])
def test_no_pair_of_8_bit_products_overflows_16_bits(inputs):
    torch.manual_seed(0)
    weight = torch.randn(500, inputs)
    rounded, scale = int8.round_weights(weight)
    pairs = rounded[:, : inputs // 2 * 2].int().unflatten(1, (-1, 2)).sum(2)
    assert 255 * pairs.abs().max() < 2**15
    assert ((rounded * scale[:, None] - weight).abs() <= 0.501 * scale[:, None]).all()


@pytest.mark.parametrize(
    "architecture",
    [
        "vit_tiny_patch16_224",
        "deit3_small_patch16_224",
        "deit_tiny_distilled_patch16_224",
        "eva02_tiny_patch14_224",
        "vit_small_patch16_dinov3",
        "beit_base_patch16_224",
    ],
)
def test_every_kind_of_vit_gives_its_deep_blocks_after_the_final_norm(tmp_path, architecture):
    backbone = frozen(Taps(own_weights(tmp_path, architecture), (112, 224)))
    maps, token = backbone.with_token(scene((112, 224)).to(hardware.device()))
    assert backbone.layers == [1, 2, 3]
    assert [each.shape[1] for each in maps] == backbone.channels == [48] * 3
    assert maps[0].shape[3] == 2 * maps[0].shape[2]
    for each in *maps, token:
        assert each.float().var(1, correction=0).mean().item() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "name, size", [("swin_tiny_patch4_window7_224", (64, 96)), ("maxvit_pico_rw_256", (64, 96))]
)
def test_staged_transformers_read_any_size_that_they_can(name, size):
    backbone = Backbone(Taps(name, size), pretrained=False).eval()
    shapes = [each.shape[1:] for each in backbone(scene(size))]
    assert shapes == [
        (channels, size[0] // stride, size[1] // stride)
        for channels, stride in zip(backbone.channels, (8, 16, 32), strict=True)
    ]


def test_a_size_that_a_network_cannot_read_names_the_setting():
    with pytest.raises(UserError, match="size"):
        Backbone(Taps("maxvit_pico_rw_256", (100, 140)), pretrained=False)(scene((100, 140)))


@pytest.mark.parametrize("layers", [(4, 2), (-1, 2), (2, 4)])
def test_layers_in_any_order_have_their_own_channels(layers):
    backbone = Backbone(Taps("test_resnet", (64, 64), layers), pretrained=False).eval()
    assert [each.shape[1] for each in backbone(scene((64, 64)))] == backbone.channels == [48, 96]


@pytest.mark.parametrize("layers", [(9,), (3, -1)])
def test_missing_or_repeated_layers_are_refused(tmp_path, layers):
    with pytest.raises(UserError, match="layers"):
        Backbone(Taps(own_weights(tmp_path), (32, 32), layers))


@pytest.mark.parametrize("name", ["no_such_network", "resnet18.no_such_tag", "local-dir:absent"])
def test_an_unknown_backbone_is_named(name):
    with pytest.raises(UserError, match=name):
        Backbone(Taps(name, (32, 32)))


def test_a_hub_name_gives_the_same_weights_as_timms():
    names = DINO, f"hf-hub:timm/{DINO}"
    first, second = (Backbone(Taps(name, (28, 28))) for name in names)
    assert first.taps.weights.digest == second.taps.weights.digest == pretrained.at_hand(DINO)
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def test_a_stored_backbone_needs_its_source_no_more(tmp_path):
    trained = frozen(Taps(own_weights(tmp_path / "own"), (32, 48)))
    own_weights(tmp_path / "own", seed=1)
    with pytest.raises(UserError, match="have changed"):
        frozen(trained.taps)
    shutil.rmtree(tmp_path / "own")
    pretrained.fetch.cache_clear()
    images = scene((32, 48)).to(hardware.device())
    assert frozen(trained.taps, trained.state_dict())(images)[-1].equal(trained(images)[-1])


def test_a_vit_that_was_stored_in_timms_wrapper_reads_as_it_did():
    wrapped = timm.create_model("eva02_tiny_patch14_224", features_only=True).eval()
    state = {f"network.{name}": value for name, value in wrapped.state_dict().items()}
    state |= {"mean": torch.zeros(3, 1, 1), "std": torch.ones(3, 1, 1)}
    backbone = Backbone(Taps("eva02_tiny_patch14_224", (224, 224)), state=state).eval()
    images = scene((224, 224)) / 255
    torch.testing.assert_close(backbone(images), wrapped(images), atol=1e-4, rtol=1e-4)


def test_features_export_and_stay_on_their_device(tmp_path):
    recipe = Recipe(Taps(own_weights(tmp_path), (32, 48)), ("upright", "zoomed"), (2, 3))
    with hardware.using("cpu", exact=True):
        exact = FrozenFeatures(recipe)
    images = scene((32, 48))
    exported = torch.export.export(exact, (images,)).module()(images)
    assert exported.dtype == torch.float32
    assert exported.bfloat16().equal(exact(images))
    with pretend_gpu():
        on_card = FrozenFeatures(recipe)
        with NoWaiting():
            assert on_card.of_views(torch.zeros(2, 32, 48, 3, dtype=torch.uint8)).is_meta


class Project:
    def __init__(self, folder):
        self.recipe = Recipe(Taps(own_weights(folder / "own"), (32, 32)), ("upright",), (2, 2))

    def extract(self, seeds, name="train", **options):
        """The index, and the names of the files that were written for it."""
        pixels = [scene((32, 32), seed)[0].permute(1, 2, 0).byte().numpy() for seed in seeds]
        items = [store.Item.of(Sample("", each), (32, 32)) for each in pixels]
        store.write(Path(f"{name}.h5"), items, len(items), {})
        before = self.files()
        extract(Path(f"{name}.h5"), self.recipe, Path(f"{name}.json"), **options)
        return Index.read(Path(f"{name}.json")), len(self.files() - before)

    def files(self):
        return {(path, path.stat().st_mtime_ns) for path in FOLDER.glob("*/*.bf16")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def test_only_new_images_are_computed_and_only_unused_ones_dropped(project):
    assert project.extract([0, 1, 2])[1] == 3
    assert project.extract([2, 3], "test")[1] == 1
    assert project.extract([0, 4])[1] == 1
    assert len(project.files()) == 4
    assert project.extract([0, 4], refresh=True)[1] == 2


def test_other_weights_or_precision_outdate_the_features(project, tmp_path):
    first, _ = project.extract([0])
    own_weights(tmp_path / "own", seed=1)
    second, computed = project.extract([0])
    assert computed == 1
    assert second.recipe.taps.weights != first.recipe.taps.weights
    with hardware.using(exact=True):
        assert project.extract([0])[1] == 1


def test_a_job_on_other_hardware_reads_the_features_that_the_index_names(project):
    index, _ = project.extract([0])
    with hardware.using(exact=True):
        assert index.maps().files == index.files()
        index.files()[0].unlink()
        assert index.maps().files != index.files()
        assert index.maps()[0].isfinite().all()


def test_an_edit_to_the_features_is_noticed(project, monkeypatch):
    project.extract([0])
    monkeypatch.setattr(features, "resize", lambda maps, size: resize(maps, size).relu())
    with pytest.raises(UserError, match="VERSION"):
        project.extract([0])


def test_lost_or_cut_files_are_computed_again_from_their_source(project):
    def negative(frames, row):
        return 255 - frames.array("rgb")[row]

    index, _ = project.extract([0, 1, 2], source=negative)
    images = torch.tensor(255 - np.array(store.Store(index.store).array("rgb")))
    whole = FrozenFeatures(index.recipe).of_views(images).cpu()
    index.files()[0].unlink()
    index.files()[1].write_bytes(b"cut")
    with pytest.raises(UserError, match="has changed"):
        index.maps()
    maps, rows = index.maps(negative), torch.tensor([2, 0])
    for part in 1, slice(1, 3), rows, (1, 0), (rows, 0), (rows[:, None], [0]), (slice(2), 0):
        assert maps[part].equal(whole[part])
    assert maps.to(torch.device("cpu")).equal(whole)
