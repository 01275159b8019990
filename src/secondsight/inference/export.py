"""`secondsight export`: one ONNX file from raw pixels to labels, checked against its model."""

import json
import logging
import os
import warnings
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch.nn import functional

from secondsight import __version__
from secondsight.inference.classifier import ClassPredictor
from secondsight.inference.graphs import ClassGraph, DenseGraph
from secondsight.inference.loading import Predictor, open_model
from secondsight.inference.segmenter import SegmentPredictor
from secondsight.io.raster import Size
from secondsight.runtime import hardware
from secondsight.runtime.errors import UserError
from secondsight.runtime.files import replacing

OPSET = 20
TOLERANCE = 0.01
"""How much of the probability may go to other classes, on average over the check's pixels."""
LARGEST_FILE = 2**31 - 2**24
"""Protobuf's limit, less room for the graph."""
Inputs = dict[str, np.ndarray]


def export(model_path: Path, out: Path) -> float:
    """Return how far the file's outputs lie from the model's, as a share of their size."""
    if out.suffix != ".onnx":
        raise UserError(f"--out must name a .onnx file, and not {out}.")
    with hardware.using("cpu", exact=True):
        model = open_model(model_path)
        # The check has another batch and size than the trace, so it shows that both are free.
        inputs = _made_up(model, 3, (90, 120))
        expected = _predicted(model, inputs)
        graph = _trace(model, _made_up(model, 2, (60, 70)))
    graph.metadata_props.update(_description(model))
    _fit_in_one_file(graph, model_path)
    with replacing(out) as scratch:
        ir.save(graph, scratch)
        del graph, model
        difference = float(
            np.abs(_run(scratch, inputs) - expected).sum() / np.abs(expected).sum() / 2
        )
        if not difference <= TOLERANCE:
            raise UserError(
                f"{out} is not written: its outputs differ from {model_path}'s by {difference:.1%}."
            )
    return difference


def _trace(model: Predictor, example: Inputs) -> ir.Model:
    graph = ClassGraph(model) if isinstance(model, ClassPredictor) else DenseGraph(model)
    axes = {
        "rgb": {0: "batch", 1: "height", 2: "width"},
        "sensor": {0: "batch", 1: "sensor_height", 2: "sensor_width"},
    }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            graph.eval(),
            tuple(map(torch.from_numpy, example.values())),
            input_names=list(example),
            output_names=graph.outputs,
            dynamic_shapes=[axes[name] for name in example],
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    # The exporter's notes hold the paths of this machine's source files.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model


def _description(model: Predictor) -> dict[str, str]:
    facts = {"secondsight": __version__, "reading": model.spec.reading.model_dump_json()}
    if isinstance(model, ClassPredictor):
        facts["classes"] = json.dumps(dict(enumerate(model.classes)))
    elif isinstance(model, SegmentPredictor):
        facts["classes"] = json.dumps(model.classes)
    return facts


def _fit_in_one_file(model: ir.Model, source: Path) -> None:
    """The paper's ensemble has 5 GB of weights. The largest go in 8 bits until the rest fit."""
    graph = model.graph
    weights = {each: each.const_value for each in graph.initializers.values() if each.const_value}
    size = sum(tensor.nbytes for tensor in weights.values())
    for value, tensor in sorted(weights.items(), key=lambda pair: -pair[1].nbytes):
        if size <= LARGEST_FILE or tensor.dtype != ir.DataType.FLOAT:
            break
        step = np.abs(tensor.numpy()).max(-1, keepdims=True).clip(1e-30) / 127
        steps = ir.val(f"{value.name}.step", const_value=ir.tensor(step))
        rounded = ir.tensor((tensor.numpy() / step).round().astype(np.int8))
        cast = ir.node("Cast", [None], {"to": ir.DataType.FLOAT})
        widened = ir.node("Mul", [cast.outputs[0], steps])
        value.replace_all_uses_with(widened.outputs[0])
        value.const_value, value.dtype = rounded, rounded.dtype
        cast.replace_input_with(0, value)
        graph.register_initializer(steps)
        graph.insert_before(graph[0], [cast, widened])
        size -= tensor.nbytes - rounded.nbytes - step.nbytes
    if size > LARGEST_FILE:
        raise UserError(f"{source} is too large for one ONNX file, which holds up to 2 GiB.")


def _made_up(model: Predictor, count: int, size: Size) -> Inputs:
    """Blotches of colour and, if the model has a sensor, of readings with holes."""
    generator = torch.Generator().manual_seed(0)

    def blotches(bands: int) -> torch.Tensor:
        coarse = torch.randn(count, bands, 6, 8, generator=generator)
        return functional.interpolate(coarse, size, mode="bicubic")

    maps = {"rgb": (128 + 60 * blotches(3)).clamp(0, 255).byte()}
    if not isinstance(model, ClassPredictor) and model.needs and model.spec.sensor:
        readings = model.spec.sensor.restore(blotches(model.spec.sensor.bands))
        maps["sensor"] = readings.masked_fill(blotches(1) > 1.5, torch.nan)
        maps["sensor"][0] = torch.nan
    return {name: each.permute(0, 2, 3, 1).contiguous().numpy() for name, each in maps.items()}


def _predicted(model: Predictor, inputs: Inputs) -> np.ndarray:
    if isinstance(model, ClassPredictor):
        found = model.predict(inputs["rgb"])
        return np.array([[each.probabilities[name] for name in model.classes] for each in found])
    return model.predict(inputs["rgb"], inputs.get("sensor"), 1, probabilities=True, tile=0)


def _run(path: Path, inputs: Inputs) -> np.ndarray:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return session.run(None, inputs)[-1]
