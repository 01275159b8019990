"""What users stored with a release opens whole in this one."""

import shutil

import h5py
import numpy as np
import pytest
import torch
from support.data import save
from support.projects import ROOT

import secondsight
from secondsight.data.store import Store
from secondsight.io import modelfile
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import read_json
from secondsight.settings import params

STORED = ROOT / "tests/stored"
RGB = (np.indices((32, 32, 3)).prod(0) % 256).astype(np.uint8)
DEPTH = (1000 + 40 * np.indices((32, 32)).sum(0)).astype(np.uint16)


def predictions(folder):
    rgb, depth = save(RGB, folder / "rgb.png"), save(DEPTH, folder / "depth.png")
    labels = secondsight.load(STORED / "segmenter-1.safetensors").predict(rgb, depth)
    metres = secondsight.load(STORED / "depth-teacher-1.safetensors").predict(rgb)
    guess = secondsight.load(STORED / "classifier-1.safetensors").predict(rgb)
    return {
        "share of 2": np.mean(labels == 2),
        "metres": float(metres.mean()),
        guess.label: guess.probability,
    }


def test_models_of_format_1_predict_as_they_did(tmp_path):
    assert predictions(tmp_path) == pytest.approx(read_json(STORED / "expected-1.json"), abs=0.03)


def predictions_2():
    radar = np.dstack([DEPTH, DEPTH[::-1]]).astype(np.float32) / 1000
    segmenter = secondsight.load(STORED / "segmenter-2.safetensors", exact=True)
    chances = segmenter.predict(RGB, radar, probabilities=True)[..., 1]
    guess = secondsight.load(STORED / "classifier-2.safetensors", exact=True).predict(RGB)
    halves = {"upper half": float(chances[:16].mean()), "lower half": float(chances[16:].mean())}
    return halves | guess.probabilities


def test_models_of_format_2_predict_as_they_did():
    assert predictions_2() == pytest.approx(read_json(STORED / "expected-2.json"), abs=0.002)


def test_a_store_of_format_1_opens():
    store = Store(STORED / "store-1.h5")
    assert (store.items[0]["name"], store.description["classes"]) == ("frame", ["a", "b"])
    assert np.array_equal(store.array("rgb")[0], RGB)
    assert np.allclose(store.array("sensor")[0, ..., 0], DEPTH / 1000)
    assert np.array_equal(store.truth(0), DEPTH % 3 == 0)


@pytest.mark.parametrize("preset", ["demo", "cpu", "paper"])
def test_the_first_params_file_opens(preset):
    assert params.load(STORED / "params-1.yaml", {"preset": preset}).rounds == 3


def test_newer_formats_are_refused_by_name(tmp_path):
    modelfile.save(tmp_path / "new.safetensors", {"format": 3}, {})
    with pytest.raises(UserError, match=r"new\.safetensors has format version 3"):
        secondsight.load(tmp_path / "new.safetensors")
    with h5py.File(shutil.copy(STORED / "store-1.h5", tmp_path / "new.h5"), "r+") as file:
        file.attrs["format"] = 99
    with pytest.raises(UserError, match=r"new\.h5 has format version 99"):
        Store(tmp_path / "new.h5")


@pytest.mark.parametrize("name", ["segmenter-1", "depth-teacher-1", "classifier-1"])
@pytest.mark.parametrize("filler", [b"\0", b"\xff", b""], ids=["zeroed", "erased", "cut"])
def test_a_model_that_lost_its_second_half_is_refused(name, filler, tmp_path):
    content = (STORED / f"{name}.safetensors").read_bytes()
    half = len(content) // 2
    (tmp_path / "half.safetensors").write_bytes(content[:-half] + filler * half)
    with pytest.raises(UserError, match=r"half\.safetensors (is damaged|cannot be read)"):
        secondsight.load(tmp_path / "half.safetensors")


def test_any_flipped_bit_of_a_new_model_file_is_noticed(tmp_path):
    path, state = (
        tmp_path / "new.safetensors",
        {"a": torch.ones(3).bfloat16(), "b": torch.tensor(7)},
    )
    modelfile.save(path, {"classes": ["dry", "wet"]}, state)
    content = path.read_bytes()
    assert modelfile.describe(path) == {"classes": ["dry", "wet"]}
    torch.testing.assert_close(modelfile.weights(path, "network."), state)
    for place in [content.index(b"dry"), *range(len(content) - 14, len(content))]:
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(UserError, match="is damaged"):
            modelfile.weights(path)
