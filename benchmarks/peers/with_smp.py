"""segmentation_models.pytorch, in a plain loop with the frames in memory."""

import segmentation_models_pytorch as smp
import torch
from PIL import Image
from torch.nn import functional
from torchvision import tv_tensors
from torchvision.transforms import v2

from benchmarks.peers.task import BATCH, Task, serve

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
NORMALISE = v2.Compose(
    [v2.ToDtype(torch.float32, True), v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)
MODELS = {
    "fpn-convnext": (smp.FPN, "tu-convnext_tiny.fb_in22k"),
    "deeplab-resnet50": (smp.DeepLabV3Plus, "tu-resnet50.a1_in1k"),
}
SIZE = 352, 448
"""The nearest to secondsight's that suits a stride of 32."""
RATES = [1e-4, 1e-3]
"""The encoder's and the decoder's."""


def build(task: Task, weights: bool | None) -> torch.nn.Module:
    kind, encoder = MODELS[task.model]
    network = kind(encoder, encoder_weights=weights, classes=len(task.classes))
    return network.to(DEVICE, memory_format=torch.channels_last)


def logits(task: Task, network: torch.nn.Module, rgb: torch.Tensor, size: tuple) -> torch.Tensor:
    with torch.autocast(DEVICE.type, torch.bfloat16, task.bfloat16):
        found = network(NORMALISE(rgb).to(DEVICE, memory_format=torch.channels_last))
    return functional.interpolate(found.float(), size, mode="bilinear")


def train(task: Task) -> None:
    torch.manual_seed(0)
    frames = [
        (
            v2.functional.to_image(Image.open(path).convert("RGB")),
            tv_tensors.Mask(Image.open(task.data / "train/labels" / f"{path.stem}.png")),
        )
        for path in sorted((task.data / "train/rgb").iterdir())
    ]
    crop = v2.RandomResizedCrop(SIZE, (0.45, 1), (4 / 3, 4 / 3))
    augment = v2.Compose([crop, v2.RandomHorizontalFlip(), v2.ColorJitter(0.4, 0.4, 0.4)])
    network = build(task, True)
    decoder = [*network.decoder.parameters(), *network.segmentation_head.parameters()]
    groups = [{"params": network.encoder.parameters()}, {"params": decoder}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATES, task.steps, pct_start=0.1)
    for _ in range(task.steps):
        batch = [augment(*frames[row]) for row in torch.randint(len(frames), (BATCH,))]
        rgb, labels = (torch.stack(each) for each in zip(*batch, strict=True))
        target = labels[:, 0].to(DEVICE).long() - 1
        found = logits(task, network, rgb, SIZE)
        functional.cross_entropy(found, target, ignore_index=-1).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    task.out.mkdir(parents=True, exist_ok=True)
    torch.save(network.state_dict(), task.out / "model.pt")


def load(task: Task):
    network = build(task, None).eval()
    network.load_state_dict(torch.load(task.out / "model.pt"))

    def predict(image: Image.Image) -> torch.Tensor:
        rgb = v2.functional.resize(v2.functional.to_image(image), SIZE)
        return logits(task, network, rgb[None], image.size[::-1])[0].argmax(0) + 1

    return predict


if __name__ == "__main__":
    serve(train, load)
