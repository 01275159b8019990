"""Two small networks that see the sensor alone, and so cannot copy what colour gets wrong."""

from torch import Tensor, nn
from torch.nn import functional

from secondsight.networks.batch import Batch
from secondsight.networks.blocks import Pointwise, conv_norm_relu

_WIDTH = 16


class LinearView(nn.Module):
    """Logits for each patch, from the backbone's features of the sensor's picture."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.dropout, self.classify = nn.Dropout2d(0.2), Pointwise(channels, classes)
        nn.init.zeros_(self.classify.weight)

    def forward(self, batch: Batch) -> Tensor:
        return 0.3 * self.classify(self.dropout(batch.sensor_features))


class RawView(nn.Module):
    """Logits from the readings close to a pixel: how warm, how smooth, which way it faces."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv_norm_relu(channels, _WIDTH, 3),
            conv_norm_relu(_WIDTH, _WIDTH, 3, dilation=2),
            Pointwise(_WIDTH, classes),
        )

    def forward(self, batch: Batch) -> Tensor:
        assert batch.sensor is not None
        return self.layers(functional.avg_pool2d(batch.sensor, 2))
