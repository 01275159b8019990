import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secondsight.data.sources import kinect, sampling
from secondsight.data.sources.synthetic.rooms import Room
from secondsight.runtime.errors import UserError


def test_the_toolboxs_check_point():
    pixel = kinect.to_colour_pixels(np.array([[0], [0], [2.0]]), (480, 640))
    assert pixel.ravel() == pytest.approx([316.84, 255.72], abs=0.01)


def test_depth_is_little_endian_and_must_be_whole():
    frame = b"P5 2 1 65535\n\x47\x03\xff\x07"
    assert kinect.decode("d.pgm", frame).tolist() == [[839, 2047]]
    with pytest.raises(UserError, match=r"d\.pgm is truncated"):
        kinect.decode("d.pgm", frame[:-1])


def test_projection_moves_depth_onto_the_colour_image():
    room = Room(1)
    seen, raw = room.view(kinect.COLOUR), kinect.to_raw(room.view(kinect.DEPTH, -0.025).depth)
    projected = kinect.project(raw)
    known = projected > 0

    def share_off(depth):
        return np.mean(abs(depth - seen.depth)[known] > 0.1)

    assert known.mean() > 0.7
    assert share_off(projected) < share_off(kinect.to_metres(raw)) / 2


def test_holes_are_filled_from_the_surface_of_their_colour():
    depth = np.tile(np.where(np.arange(40) < 20, 1.0, 3.0), (30, 1))
    colour = np.repeat((depth * 80).astype(np.uint8)[..., None], 3, 2)
    holed = depth.copy()
    holed[8:20, 10:24] = 0
    assert abs(kinect.fill_holes(holed, colour) - depth).max() < 0.1


times = st.lists(st.integers(0, 300), min_size=1, max_size=40, unique=True)


@given(colours=times, depths=times, window=st.integers(1, 12))
def test_sampling_agrees_with_brute_force(colours, depths, window):
    def name(kind, time):
        return f"parent/room_1/{kind}-1294886362.{time:06}-9.{'ppm' if kind == 'r' else 'pgm'}"

    names = [name("r", t) for t in colours] + [name("d", t) for t in depths] + ["room_1/INDEX.txt"]
    expected = []
    for start in range(0, len(depths), window):
        pairs = (
            (abs(c - d), d, -c) for d in sorted(depths)[start : start + window] for c in colours
        )
        _, depth, colour = min(pairs)
        expected.append((name("r", -colour), name("d", depth)))
    chosen = sampling.sample(sampling.pair_frames(names).values(), 0, window)
    assert [(pair.colour, pair.sensor) for pair in chosen] == expected


@given(lengths=st.lists(st.integers(1, 60), min_size=1, max_size=8), frames=st.integers(1, 200))
def test_the_pool_has_the_size_asked_for(lengths, frames):
    videos = [
        [sampling.Pair(str(v), "", str(at), at % 7) for at in range(n)]
        for v, n in enumerate(lengths)
    ]
    assert len(set(sampling.sample(videos, frames, None))) == min(frames, sum(lengths))
