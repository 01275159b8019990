"""The closed form's time and memory on a large set: `python -m benchmarks.many_images [COUNT]`.

The vectors are made up, with the default's length, so this leaves out reading and the backbone.
"""

import resource
import sys
import time

import torch

from secondsight.classification import closed_form, mixture
from secondsight.classification.examples import Examples
from secondsight.networks.pooling import Pooling
from secondsight.runtime import hardware

CLASSES = 100

hardware.tune()
lengths = Pooling([384] * 3, 128, 5).lengths
rows = torch.arange(int(sys.argv[1]) if sys.argv[1:] else 50_000)
centres, noise = torch.randn(CLASSES, sum(lengths)), 4 * torch.randn(1009, sum(lengths))
examples = Examples(
    lambda some: centres[some % CLASSES] + noise[some % len(noise)],
    rows,
    rows % CLASSES,
    rows,
    CLASSES,
)
fit = closed_form.fit(examples, mixture.choose(examples, lengths))
right = (fit.held_out.argmax(1) == examples.labels).float().mean()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(f"{len(rows)} images: {right:.1%} right, {time.process_time():.0f} CPU s, {peak:.2f} GiB")
