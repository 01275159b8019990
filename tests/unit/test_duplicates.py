"""Copies never straddle a split, and what merely looks alike is left alone."""

import csv
import io
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageEnhance
from support.data import segmentation_folder

from secondsight.classification.groups import find_groups
from secondsight.classification.split import divide, split
from secondsight.data import store
from secondsight.data.duplicates import search
from secondsight.data.duplicates.thumbnails import shrink
from secondsight.data.groups import independent_units, near_duplicates
from secondsight.data.sources import kinect
from secondsight.data.sources.synthetic.rooms import Room
from secondsight.data.sources.synthetic.textures import class_images
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import digest, read_json
from secondsight.segmentation.duplicates import assign_roles
from secondsight.segmentation.roles import draw_labelled
from secondsight.settings.duplicates import Duplicates
from secondsight.settings.run import Settings
from secondsight.workflow.plan import ingest, splits
from secondsight.workflow.runner import build
from secondsight.workflow.step import Run

SIZE = (128, 96)


def scene(seed, size=SIZE, grains=(3, 8, 24)):
    """Coloured clouds, with detail at several scales as a photograph has."""
    random = np.random.default_rng(seed)
    layers = (random.normal(size=(size[1] // g + 2, size[0] // g + 2, 3)) * g**0.5 for g in grains)
    total = sum(
        np.dstack([Image.fromarray(band.astype("f")).resize(size, 3) for band in layer.T.mT])
        for layer in layers
    )
    return Image.fromarray((120 + 40 * total / total.std()).clip(0, 255).astype(np.uint8))


def scenes(first, count):
    return [scene(seed) for seed in range(first, first + count)]


def jpeg(image, quality=60):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def cropped(image):
    return jpeg(ImageEnhance.Brightness(image.crop((18, 4, 122, 82))).enhance(0.8))


def with_object(background, seed, cover, opacity=1):
    """As a fixed camera sees it, with sensor noise."""
    random, pixels = np.random.default_rng(seed), np.array(background, float)
    side = round((cover * SIZE[0] * SIZE[1]) ** 0.5)
    left, top = random.integers(0, np.subtract(SIZE, side))
    patch = pixels[top : top + side, left : left + side]
    patch += opacity * (random.choice([20, 230], 3) - patch)
    return Image.fromarray(random.normal(pixels, 2).clip(0, 255).astype(np.uint8))


def pan(seed, count, step):
    wide = scene(seed, (SIZE[0] + count * step, SIZE[1]), (3, 8, 24, 60))
    return [wide.crop((at * step, 0, at * step + SIZE[0], SIZE[1])) for at in range(count)]


def write(path, images, **facts):
    items = []
    for row, image in enumerate(images):
        rgb = np.array(image.resize(SIZE))
        own = {key: values[row] for key, values in facts.items()}
        own["pixels"] = digest(rgb.tobytes().hex())
        items.append(store.Item(f"{path.stem}{row}", {"rgb": rgb}, None, own))
    store.write(path, items, len(items), {})
    return path


def roles_of(folder, validation=0, holdout=0, pool_from_train=False, groups=None, **parts):
    stores = [
        write(folder / f"{part}.h5", images, group=(groups or {}).get(part, [None] * len(images)))
        for part, images in parts.items()
    ]
    roles, removed = folder / "roles.json", folder / "removed.csv"
    assign_roles(stores, Duplicates(), validation, holdout, pool_from_train, roles, removed)
    with removed.open(encoding="utf-8-sig") as file:
        listed = {row["frame"]: (row["match"], row["reason"]) for row in csv.DictReader(file)}
    return read_json(roles) | {"listed": listed}


def rows(places):
    return {row for _, row in places}


def test_a_test_frame_leaves_the_pool_in_any_disguise(tmp_path):
    test = scenes(0, 11)
    copies = [image.transpose(turn) for image, turn in zip(test, Image.Transpose, strict=False)]
    copies += [jpeg(test[7], 30), test[8].resize((70, 50)), cropped(test[9])]
    copies.append(cropped(test[10]).transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    roles = roles_of(tmp_path, train=scenes(20, 3), unlabelled=copies + scenes(30, 9), test=test)
    matches = {frame: match for frame, (match, _) in roles["listed"].items()}
    assert matches == {f"unlabelled{row}": f"test{row}" for row in range(11)}
    assert len(roles["pool"]) == 3 + 9


def test_a_frame_from_beside_a_test_frame_leaves_the_pool(tmp_path):
    def rooms(seeds, turn=0):
        return [Image.fromarray(Room(seed).view(kinect.COLOUR, turn=turn).rgb) for seed in seeds]

    roles = roles_of(
        tmp_path, train=rooms([8, 9]), unlabelled=rooms(range(8), 0.03), test=rooms(range(4))
    )
    assert list(roles["listed"]) == [f"unlabelled{row}" for row in range(4)]


def test_a_labelled_copy_is_dropped_and_named(tmp_path, capsys):
    test = [*scenes(0, 3), Image.new("RGB", SIZE)]
    train = [jpeg(test[0].transpose(0)), cropped(test[1]), scene(2).resize((400, 300)), test[3]]
    test[2] = cropped(test[2])
    roles = roles_of(tmp_path, train=train + scenes(10, 2), test=test)
    assert rows(roles["labelled"]) == rows(roles["pool"]) == {4, 5}
    told = capsys.readouterr().out
    assert all(f"train{row} (of test{row})" in told for row in range(4))


@pytest.mark.parametrize("cover, opacity", [(0.15, 1), (0.03, 1), (0.03, 0.3)])
def test_two_fixed_cameras_lose_no_frame(tmp_path, cover, opacity):
    cameras = scenes(0, 2)
    frames = [with_object(cameras[seed % 2], seed, cover, opacity) for seed in range(22)]
    pool = [*frames[6:16], jpeg(frames[16].transpose(0), 80)]
    roles = roles_of(tmp_path, train=frames[:6], unlabelled=pool, test=frames[16:])
    assert roles["listed"] == {"unlabelled10": ("test0", "copy")}


def test_tiles_of_one_texture_are_no_copies():
    forest = [scene(seed, grains=[4]) for seed in range(20)]
    gratings = [Image.open(io.BytesIO(content)) for _, content in class_images("", 6, "TIFF", 0)]
    for groups in near_duplicates(shrink(map(np.array, forest + gratings))):
        assert len(set(groups)) == 56


def test_a_videos_labelled_frames_stay_and_are_named(tmp_path, capsys):
    video = pan(0, 16, step=3)
    roles = roles_of(tmp_path, train=video[::2], test=video[1::2])
    assert len(roles["labelled"]) == 8
    assert "train7 (of test" in capsys.readouterr().out
    assert (
        roles_of(tmp_path, pool_from_train=True, train=video[::2], test=video[1::2])["pool"] == []
    )


def test_a_new_test_frame_moves_the_split_only_if_it_has_a_copy_there(tmp_path):
    train, pool = scenes(0, 8), [*scenes(10, 5), cropped(scene(20))]

    def split_with(test):
        roles_of(tmp_path, pool_from_train=True, train=train, unlabelled=pool, test=test)
        stores = [tmp_path / "train.h5", tmp_path / "unlabelled.h5"]
        draw_labelled(stores, tmp_path / "roles.json", 0.5, 0, tmp_path / "split.json")
        return (tmp_path / "split.json").read_bytes()

    before = split_with(scenes(20, 3))
    assert split_with([scene(30), *scenes(20, 3), cropped(scene(21))]) == before
    assert split_with([*scenes(20, 3), jpeg(pool[0])]) != before


def test_without_a_test_part_whole_groups_are_held_out(tmp_path):
    groups = {"train": [f"drive{row % 5}" for row in range(20)]}
    groups["unlabelled"] = groups["train"][:10]
    parts = {"train": scenes(0, 20), "unlabelled": scenes(20, 10)}
    roles = roles_of(tmp_path, holdout=0.2, groups=groups, **parts)
    (held,) = {row % 5 for row in rows(roles["scored"])}
    assert (len(roles["scored"]), len(roles["labelled"]), len(roles["pool"])) == (4, 16, 24)
    assert held not in {row % 5 for row in rows(roles["labelled"] + roles["pool"])}


def test_holding_out_spares_the_group_that_the_pool_is_of(tmp_path):
    for filmed in "ab":
        groups = {"train": list("aaaabbbb"), "unlabelled": [filmed] * 3}
        parts = {"train": scenes(0, 8), "unlabelled": scenes(20, 3)}
        roles = roles_of(tmp_path, holdout=0.2, groups=groups, **parts)
        assert (len(roles["scored"]), roles["listed"]) == (4, {})


def test_validation_takes_neighbours_with_their_copies_and_drops_no_label(tmp_path):
    frames = scenes(0, 20)
    train = frames + [jpeg(frame.transpose(0)) for frame in frames]
    roles = roles_of(tmp_path, validation=0.25, train=train, test=scenes(50, 2))
    held = rows(roles["scored"])
    assert 8 <= len(held) <= 16
    assert all({row ^ 1, (row + 20) % 40} <= held for row in held)
    assert rows(roles["labelled"]) == set(range(40)) - held


def test_copies_of_one_frame_cannot_be_divided(tmp_path):
    with pytest.raises(UserError, match="validation"):
        roles_of(tmp_path, validation=0.2, train=[scene(0)] * 6)


def test_a_slow_video_is_divided_in_stretches(tmp_path):
    roles = roles_of(tmp_path, holdout=0.2, groups={"train": ["walk"] * 15}, train=pan(0, 15, 4))
    assert 2 <= len(roles["scored"]) <= 4
    assert len(roles["scored"]) + len(roles["labelled"]) == 15


def planned(folder, holdout=0.2, **settings):
    segmentation = {"data": {"folder": folder}, "size": (84, 112), "holdout": holdout}
    return Run(
        Settings(preset="own", tasks=["segmentation"], segmentation=segmentation, **settings)
    )


@pytest.mark.parametrize("test, validation", [(0, 0), (2, 0.2)])
def test_labelled_frames_without_a_sensor_can_be_scored(here, test, validation):
    folder = segmentation_folder(here / "data", 10, 2, test, train_depth=False)
    run = planned(folder, validation=validation)
    assert (splits.scored_parts(run), splits.scores_sensor(run)) == (["train"], False)
    build([splits.remove_duplicates(run)["roles"]])
    roles = read_json(here / "results/own/segmentation/roles.json")
    assert [part for part, _ in roles["scored"]] == ["train"] * 2


def test_all_labelled_frames_are_trained_on_if_they_are_few_or_if_asked(here):
    assert splits.scored_parts(planned(segmentation_folder(here / "more", 6, 0, 0), 0)) == []
    assert splits.scored_parts(planned(segmentation_folder(here / "data", 3, 0, 0))) == []


def test_a_new_test_frame_changes_nothing_that_training_reads(here):
    def training_inputs(test):
        run = planned(segmentation_folder(here / "data", 4, 2, test))
        stores = [ingest.frames(run, part) for part in splits.training_parts(run)]
        files = [*stores, splits.draw_labelled(run, 0)["split"]]
        build(files)
        assert len(read_json(here / "results/own/segmentation/roles.json")["scored"]) == test
        return [(here / str(file)).read_bytes() for file in files]

    assert training_inputs(2) == training_inputs(3)


def units(images, given=None):
    return independent_units(map(np.array, images), given or [None] * len(images))


def test_intervals_resample_blocks_of_video_but_single_photographs():
    blocks = units(pan(0, 30, step=30) + pan(1, 6, step=30))
    assert blocks == sorted(blocks)
    assert 6 <= len(set(blocks)) <= 8
    assert units([*scenes(0, 20), jpeg(scene(3))]) == [*range(20), 3]


def test_intervals_resample_given_groups_unless_they_are_too_few():
    assert units(scenes(0, 9), list("abcdefaaa")) == [0, 1, 2, 3, 4, 5, 0, 0, 0]
    assert units(scenes(0, 12), list("aaaaaaaaabbb")) == [0, 0, 2, 2, 4, 4, 6, 6, 8, 9, 9, 11]


def splits_of(folder, images, pool=None, validation=0, seeds=(0,), **facts):
    prepared, groups = write(folder / "set.h5", images, **facts), folder / "groups.json"
    find_groups(prepared, groups, pool and write(folder / "pool.h5", pool))
    for seed in seeds:
        split(prepared, groups, 0.8, validation, seed, folder / "split.json")
        yield read_json(folder / "split.json")


def test_random_labels_cannot_be_learnt_from_copies(tmp_path, capsys):
    originals = [scene(seed, grains=[[1], [3, 8, 24], [30]][seed % 3]) for seed in range(60)]
    mirrored = [image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for image in originals]
    images = originals + mirrored + [jpeg(image, 75) for image in originals]
    labels = np.random.default_rng(0).choice(list("abc"), 60).tolist() * 3
    for found in splits_of(tmp_path, images, seeds=range(3), label=labels):
        assert found["groups"] == list(range(60)) * 3
        assert not {row % 60 for row in found["train"]} & {row % 60 for row in found["scored"]}
        assert 30 <= len(found["scored"]) <= 42
    assert "180 of 180 images are in 60 groups" in capsys.readouterr().out


def test_many_copies_of_copies_make_one_group():
    variants = [scene(0), scene(0).transpose(2), cropped(scene(0))]
    images = [jpeg(each, quality) for each in variants for quality in range(70, 95, 5)]
    copies, _ = near_duplicates(shrink(map(np.array, images + scenes(1, 15))))
    assert copies.tolist() == [0] * 15 + list(range(15, 30))


def test_the_index_of_a_large_set_finds_the_copies(monkeypatch):
    monkeypatch.setattr(search, "_CELL", 32)
    images = scenes(0, 40)
    images += [jpeg(image.transpose(row % 7)) for row, image in enumerate(images)]
    assert near_duplicates(shrink(map(np.array, images)))[0].tolist() == list(range(40)) * 2


def test_a_burst_is_a_group_but_a_fixed_cameras_class_is_not(tmp_path):
    bursts = [with_object(scene(row // 3), row, 0.02, 0.5) for row in range(12)]
    conveyor = [with_object(scene(9), row, 0.03) for row in range(10)]
    (found,) = splits_of(tmp_path, bursts + conveyor, label=["bird"] * 12 + ["part"] * 10)
    assert found["groups"] == [row // 3 * 3 for row in range(12)] + list(range(12, 22))


def test_given_groups_stay_on_one_side(tmp_path):
    facts = {"label": list("ab") * 10, "group": [f"patient{row // 4}" for row in range(20)]}
    (found,) = splits_of(tmp_path, scenes(0, 20), **facts)
    assert Counter(row // 4 for row in found["scored"]).most_common()[0][1] == len(found["scored"])
    assert len(found["scored"]) == 4


@pytest.mark.parametrize("validation", [0, 0.3])
def test_the_pool_holds_no_copy_of_an_image_that_is_not_trained_on(tmp_path, validation):
    images = scenes(0, 10)
    pool = [jpeg(image.transpose(2)) for image in images] + scenes(10, 2)
    (found,) = splits_of(tmp_path, images, pool, validation, label=list("ab") * 5)
    assert found["pool"] == [*sorted(found["train"]), 10, 11]


def test_a_ready_made_split_loses_only_its_leaks_and_names_them(tmp_path, capsys):
    images = [*scenes(0, 6), jpeg(scene(0).transpose(0)), scene(7)]
    (found,) = splits_of(tmp_path, images, label=list("ab") * 4, part=["train"] * 6 + ["test"] * 2)
    assert (sorted(found["train"]), sorted(found["scored"])) == ([1, 2, 3, 4, 5], [6, 7])
    assert "test image: set0." in capsys.readouterr().out


@settings(derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 25)), max_size=60),
    st.floats(0.05, 0.95),
)
def test_no_group_straddles_a_split_and_every_class_is_trained_on(facts, share):
    labels, groups = [label for label, _ in facts], [group for _, group in facts]
    train, held = divide(labels, groups, list(range(len(facts))), share)
    assert sorted(train + held) == list(range(len(facts)))
    assert not {groups[row] for row in train} & {groups[row] for row in held}
    assert {labels[row] for row in train} == set(labels)


def test_a_class_of_two_large_groups_is_still_scored():
    assert divide("a" * 20, [0] * 11 + [1] * 9, list(range(20)), 0.1)[1] == list(range(11, 20))


def test_settings_that_name_a_backbone_still_load():
    with pytest.warns(UserWarning, match="no effect"):
        assert Duplicates(backbone="resnet18", similarity=0.5).similarity == 0.5
