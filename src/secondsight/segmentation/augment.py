"""Noise for training. It runs on whole batches, on the device that holds them."""

import torch
from torch import Tensor
from torch.nn import functional

from secondsight.networks.batch import Batch
from secondsight.runtime import hardware
from secondsight.settings.segmentation import Noise

_MEAN_COLOUR = 114
_CELL = 16
_SENSOR_DROPOUT = 0.05
_GREY = 0.5


def add_noise(batch: Batch, noise: Noise) -> Batch:
    """Cached features cannot be zoomed or recoloured; they lose channels instead."""
    batch.rgb = batch.rgb.float()
    if batch.features is None:
        batch = zoom(batch, noise.zoom) if noise.zoom > 1 else batch
        batch.rgb = recolour(batch.rgb, noise.colour) if noise.colour else batch.rgb
        height, width = (max(2, side // _CELL) for side in batch.rgb.shape[2:])
    else:
        height, width = batch.features.shape[2:]
    cutmix(batch, noise.cutmix, height, width)

    def shown() -> Tensor:
        shares = 2 * noise.masking * _draws(batch.rgb)
        return torch.rand(len(shares), 1, height, width, device=shares.device) >= shares

    if batch.features is None:
        enlarged = functional.interpolate(shown().byte(), batch.rgb.shape[2:]).bool()
        batch.rgb = batch.rgb.where(enlarged, _MEAN_COLOUR)
    for maps in batch.features, batch.sensor_features:
        if maps is not None:
            functional.dropout2d(maps, noise.channel_dropout, inplace=True).mul_(shown())
    return batch


def grey_out(batch: Batch) -> None:
    """Make some images grey, and half of those negative, as a sensor's picture may be."""
    draws, grey = _draws(batch.rgb), batch.rgb.mean(1, keepdim=True)
    batch.rgb = batch.rgb.where(draws >= _GREY, grey.where(draws >= _GREY / 2, 255 - grey))


def hide_a_modality(batch: Batch, colour_dropout: float) -> None:
    """A student that sometimes lacks colour learns the sensor, and the other way round."""
    assert batch.sensor is not None and batch.features is not None
    draws, has_sensor = _draws(batch.rgb), batch.sensor[:, -1:].amax((2, 3), keepdim=True) > 0
    sees_colour = (draws >= colour_dropout) | ~has_sensor
    batch.rgb = batch.rgb.where(sees_colour, _MEAN_COLOUR)
    batch.features *= sees_colour
    batch.sensor *= draws < 1 - _SENSOR_DROPOUT


def _draws(like: Tensor) -> Tensor:
    """A number from 0 to 1 for each frame."""
    return torch.rand(len(like), 1, 1, 1, device=like.device)


def zoom(batch: Batch, most: float) -> Batch:
    """Scale by 1/√most to `most`, and crop. The target is zero, so void, beyond the image."""
    count = len(batch.rgb)
    side = most ** (0.5 - 1.5 * torch.rand(count, 1))
    shift = (1 - side) * (2 * torch.rand(count, 2) - 1)
    affine = hardware.upload(torch.cat([side[:, None] * torch.eye(2), shift[..., None]], 2))
    grid = functional.affine_grid(affine, list(batch.rgb.shape), align_corners=False)
    return batch.each(lambda maps: functional.grid_sample(maps, grid, align_corners=False))


def recolour(rgb: Tensor, strength: float) -> Tensor:
    """Jitter brightness, contrast and saturation, and now and then drop colour or blur."""
    from torchvision.transforms.v2 import functional as photo  # a second that frozen runs save

    draws = torch.rand(4, len(rgb), 1, 1, 1, device=rgb.device)
    brightness, contrast, saturation = 1 + strength * (2 * draws[:3] - 1)
    grey = photo.rgb_to_grayscale(rgb)
    rgb = grey.lerp(rgb, saturation * (draws[3] > 0.1))
    rgb = rgb.mean((1, 2, 3), keepdim=True).lerp(rgb, contrast).mul_(brightness).clamp_(0, 255)
    for row in (torch.rand(len(rgb)) < 0.25).nonzero().flatten().tolist():
        rgb[row] = photo.gaussian_blur(rgb[row], [5, 5], [0.1 + 1.5 * torch.rand(()).item()] * 2)
    return rgb


def cutmix(batch: Batch, chance: float, height: int, width: int) -> None:
    """Paste a box of whole cells from another frame into each map, the target included."""
    boxes = []
    for row, source in enumerate(torch.randperm(len(batch.rgb)).tolist()):
        if torch.rand(()) < chance:
            boxes.append((row, source, _span(height), _span(width)))
    for maps in batch.maps().values():
        pasted = []
        for row, source, down, across in boxes:
            rows = slice(*(cell * maps.shape[2] // height for cell in down))
            columns = slice(*(cell * maps.shape[3] // width for cell in across))
            pasted.append((maps[row, :, rows, columns], maps[source, :, rows, columns].clone()))
        for place, content in pasted:
            place.copy_(content)


def _span(cells: int) -> tuple[int, int]:
    length = max(1, int(cells * (0.25 + 0.55 * torch.rand(()).item())))
    start = int(torch.randint(cells - length + 1, ()))
    return start, start + length
