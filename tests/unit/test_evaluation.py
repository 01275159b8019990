"""`evaluate`, against scikit-learn on what `predict` gives."""

import numpy as np
import pytest
from sklearn import metrics
from support.data import pixels, save
from support.models import STORED, by_redness

import secondsight
from secondsight.inference.scores import evaluate, summary
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import read_json


@pytest.fixture
def part(tmp_path):
    """Label 2 is red, but for the last frame, whose labels are the wrong way round."""
    random = np.random.default_rng(0)
    for at in range(16):
        red = (random.random((6, 8)) < 0.4).repeat(8, 0).repeat(8, 1)
        labels = np.uint8(2 - red if at == 15 else 1 + red)
        labels[:5] = 0
        rgb = np.dstack([200 * red, *random.integers(0, 40, (2, 48, 64))]).astype(np.uint8)
        save(rgb, tmp_path / f"test/rgb/{at:02}.png")
        save(labels, tmp_path / f"test/labels/{at:02}.png")
        save(np.full((48, 64), 2000 * bool(at), np.uint16), tmp_path / f"test/depth/{at:02}.png")
    return tmp_path / "test"


def test_a_segmenters_scores_are_scikit_learns(part, tmp_path):
    model = secondsight.load(STORED / "segmenter-1.safetensors")
    evaluate(model, part, tmp_path / "out")
    scores = read_json(tmp_path / "out/scores.json")
    images, depths, masks = (sorted(part.glob(f"{kind}/*")) for kind in ("rgb", "depth", "labels"))
    truth, found = np.stack([*map(pixels, masks)]), np.stack(model.predict(images, depths))
    pair = truth[truth > 0], found[truth > 0]
    by_class = 100 * metrics.jaccard_score(*pair, average=None)
    assert scores["miou"] == pytest.approx(by_class.mean())
    assert [row["iou"] for row in scores["classes"].values()] == pytest.approx(by_class)
    assert scores["confusion"] == metrics.confusion_matrix(*pair).tolist()
    assert scores["interval"][0] < scores["miou"] < scores["interval"][1]
    assert scores["without_sensor"] == ["00"]


@pytest.mark.parametrize("reading", [{}, {"tile": (32, 32)}], ids=["scaled", "tiled"])
def test_two_models_get_a_paired_difference_and_the_worst_image_is_first(reading, part, tmp_path):
    good = by_redness(tmp_path, **reading)
    scores = evaluate(
        good, part, tmp_path / "out", secondsight.load(STORED / "segmenter-1.safetensors")
    )
    paired = scores["against"]["paired"]
    assert paired["difference"] == pytest.approx(scores["miou"] - scores["against"]["miou"])
    assert paired["interval"][0] > 0 and "show that difference" in summary(scores)
    assert scores["worst"][0]["image"].startswith("15") and scores["worst"][0]["miou"] < 5
    assert pixels(tmp_path / "out/worst.jpg").shape == (8 * 32, 3 * 32, 3)
    same = evaluate(good, part, tmp_path / "out", good)
    assert "within noise" in summary(same)


def test_a_part_of_a_set_is_never_scored(part, tmp_path):
    (part / "rgb/03.png").write_text("broken")
    with pytest.raises(UserError, match=r"3\.png"):
        evaluate(by_redness(tmp_path), part, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_classifier_is_scored_by_the_names_of_its_classes(part, tmp_path):
    model, truth = secondsight.load(STORED / "classifier-1.safetensors"), list("bbbbbccc" * 2)
    files = [
        save(pixels(path), tmp_path / "set" / label / path.name)
        for label, path in zip(truth, sorted(part.glob("rgb/*")), strict=True)
    ]
    found = [each.label for each in model.predict(files)]
    scores = evaluate(model, tmp_path / "set", tmp_path / "out")
    assert scores["accuracy"] == pytest.approx(100 * metrics.accuracy_score(truth, found))
    assert scores["confusion"] == metrics.confusion_matrix(truth, found, labels=[*"abc"]).tolist()
    assert "a  not in the labels" in summary(scores)
    (tmp_path / "set/c").rename(tmp_path / "set/d")
    with pytest.raises(UserError, match="no class `d`"):
        evaluate(model, tmp_path / "set", tmp_path / "out")
    with pytest.raises(UserError, match="same kind"):
        evaluate(model, tmp_path / "set", tmp_path / "out", by_redness(tmp_path))
