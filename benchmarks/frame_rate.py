"""Frames a second from arrays: `python -m benchmarks.frame_rate IMAGE SENSOR MODEL...`"""

import statistics
import sys
import timeit
from functools import partial

import secondsight


def main(image: str, sensor: str, *models: str) -> None:
    for path in models:
        model, rgb = secondsight.load(path), secondsight.read_image(image)
        readings = secondsight.read_sensor(sensor, model.spec.reading.modality)
        predict = partial(model.predict, rgb, readings)
        seconds = statistics.median(timeit.repeat(predict, number=1, repeat=40)[5:])
        print(f"{path}: {1 / seconds:.1f} frames a second at {rgb.shape[0]}×{rgb.shape[1]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
