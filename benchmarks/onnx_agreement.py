"""Compare an exported model, run where there is no torch, with `predict` on a folder's images.

python -m venv /tmp/bare && /tmp/bare/bin/pip install onnxruntime
python benchmarks/onnx_agreement.py MODEL IMAGES [--sensor FOLDER] --python /tmp/bare/bin/python
"""

import argparse
import importlib.util
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PRECISIONS = {"exact": "predict --exact", "default": "predict"}


def prepare(options: argparse.Namespace, folder: Path) -> None:
    """Export the model, and save each image's arrays with what `predict` makes of its files."""
    import secondsight
    from secondsight.data.sources.pairing import pair_images
    from secondsight.inference.export import export

    export(options.model, folder / "model.onnx")
    models = {name: secondsight.load(options.model, exact=name == "exact") for name in PRECISIONS}
    entries = pair_images(options.images, options.sensor, [])
    reading = models["exact"].spec.reading
    for at, entry in enumerate(entries[:: -(-len(entries) // options.count)]):
        arrays = {"rgb": reading.image(entry.image)}
        if entry.sensor:
            arrays["sensor"] = reading.sensor(entry.sensor)
        for name, model in models.items():
            if model.spec.kind == "classifier":
                arrays[name] = model.classes.index(model.predict(entry.image).label)
            else:
                arrays[name] = model.predict(entry.image, entry.sensor, tile=0)
        np.savez(folder / f"{at}.npz", **arrays)


def compare(folder: Path) -> None:
    import onnxruntime

    assert not importlib.util.find_spec("torch"), "--python must be of an environment without torch"
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    shares, seconds = {name: [] for name in PRECISIONS}, []
    for arrays in map(np.load, folder.glob("*.npz")):
        inputs = {each.name: arrays[each.name][None] for each in session.get_inputs()}
        start = time.perf_counter()
        (labels,) = session.run(["labels"], inputs)
        seconds.append(time.perf_counter() - start)
        for name, found in shares.items():
            found.append(np.mean(labels[0] == arrays[name]))
    print(f"{len(seconds)} images, at {1 / np.median(seconds):.1f} a second in ONNX Runtime")
    for name, found in shares.items():
        print(f"agrees with {PRECISIONS[name]}: {np.mean(found):.2%} (worst {min(found):.2%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("--sensor", type=Path)
    parser.add_argument("--python", required=True, help="has onnxruntime, and no torch")
    parser.add_argument("--count", type=int, default=200, help="at most so many, evenly spread")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        prepare(options, Path(folder))
        subprocess.run([options.python, "-I", __file__, "--compare", folder], check=True)


if __name__ == "__main__":
    compare(Path(sys.argv[2])) if sys.argv[1:2] == ["--compare"] else main()
