"""Exported files in ONNX Runtime, against `predict`."""

import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.models import STORED, variant

import secondsight
from secondsight.inference import export, graphs
from secondsight.io import modelfile
from secondsight.io.images import resize_plane
from secondsight.models.segmenter import Segmenter, SegmenterSpec
from secondsight.runtime.errors import UserError
from secondsight.settings.segmentation import Network

RGB = (np.indices((32, 32, 3)).prod(0) % 256).astype(np.uint8).repeat(2, 0).repeat(2, 1)[None]


def exported(path, folder):
    export.export(path, folder / "model.onnx")
    return onnxruntime.InferenceSession(folder / "model.onnx"), secondsight.load(path, exact=True)


def classes_of(session):
    return json.loads(session.get_modelmeta().custom_metadata_map["classes"])


def test_a_segmenter_goes_from_raw_pixels_to_its_label_values(tmp_path):
    reading = {"homography": [[2.03, 0.01, 1], [0, 2.07, -1], [0.0003, 0, 1]]}
    changes = {"label_values": [7, 2], "reading": reading}
    session, model = exported(
        variant("segmenter-1", tmp_path / "m.safetensors", **changes), tmp_path
    )
    depth = np.float32(1 + 0.04 * np.indices((1, 32, 32, 1)).sum(0))
    depth[:, :2], depth[:, -2:] = np.nan, 0
    labels, probabilities = session.run(["labels", "probabilities"], {"rgb": RGB, "sensor": depth})
    assert labels.dtype == np.uint8 and set(labels.flat) == {2, 7}
    assert np.mean(labels == model.predict(RGB, depth)) >= 0.995
    assert np.allclose(probabilities, model.predict(RGB, depth, probabilities=True), atol=0.01)
    assert classes_of(session) == {"7": "a", "2": "b"}
    assert b"secondsight/inference" not in (tmp_path / "model.onnx").read_bytes()


@pytest.mark.slow
def test_a_classifier_too_large_for_one_file_is_stored_in_8_bits(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "LARGEST_FILE", 36_000)
    session, model = exported(STORED / "classifier-1.safetensors", tmp_path)
    labels, probabilities = session.run(["labels", "probabilities"], {"rgb": RGB})
    found = model.predict(RGB[0])
    assert classes_of(session)[str(labels[0])] == found.label
    assert probabilities.max() == pytest.approx(found.probability, abs=0.01)
    stored = {each.data_type for each in onnx.load(tmp_path / "model.onnx").graph.initializer}
    assert onnx.TensorProto.INT8 in stored


@pytest.mark.slow
@pytest.mark.parametrize("name", ["segmenter-2", "classifier-2", "depth-teacher-1"])
def test_the_other_stored_models_export(name, tmp_path):
    assert export.export(STORED / f"{name}.safetensors", tmp_path / "model.onnx") < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {"smoothing": 2},
        {"features": None, "network": Network(kind="adapnet", backbone="resnet50", frozen=False)},
    ],
    ids=["smoothed", "adapnet"],
)
def test_the_other_networks_export(changes, tmp_path):
    spec = replace(SegmenterSpec.read(STORED / "segmenter-1.safetensors"), **changes)
    backbone = modelfile.weights(STORED / "segmenter-1.safetensors", "backbone.")
    Segmenter(spec, pretrained=False).with_backbone(backbone).save(tmp_path / "new.safetensors")
    assert export.export(tmp_path / "new.safetensors", tmp_path / "model.onnx") < 1e-3


@pytest.mark.slow
def test_a_file_that_differs_from_its_model_is_not_written(tmp_path, monkeypatch):
    enlarged = graphs._enlarged
    monkeypatch.setattr(graphs, "_enlarged", lambda outputs, like: enlarged(outputs * 1.1, like))
    with pytest.raises(UserError, match="is not written"):
        export.export(STORED / "depth-teacher-1.safetensors", tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_the_model_itself_is_never_the_output():
    with pytest.raises(UserError, match=r"must name a \.onnx file"):
        export.export(STORED / "segmenter-1.safetensors", STORED / "segmenter-1.safetensors")


@given(st.integers(1, 3000), st.integers(1, 600))
@example(480, 336)
def test_depth_is_taken_from_the_very_pixels_that_a_store_takes(length, count):
    rows = np.arange(length, dtype=np.float32)[:, None]
    assert np.array_equal(graphs._nearest(length, count), resize_plane(rows, (count, 1))[:, 0])
