"""segmentation_models.pytorch, in a plain loop with the frames in memory."""

import segmentation_models_pytorch as smp
import torch
from PIL import Image
from torch.nn import functional
from torchvision import tv_tensors
from torchvision.transforms import v2

from benchmarks.peers.task import BATCH, SIZE, Task, serve

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
NORMALISE = v2.Compose(
    [v2.ToDtype(torch.float32, True), v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)
MODELS = {
    # The decoder, its options, the image size, and the encoder's share of the learning rate.
    "fpn-convnext": (smp.FPN, {"encoder_name": "tu-convnext_tiny.fb_in22k"}, (352, 448), 0.1),
    "dpt-dinov2": (
        smp.DPT,
        {
            "encoder_name": "tu-vit_small_patch14_dinov2.lvd142m",
            "img_size": SIZE,
            "decoder_intermediate_channels": (48, 96, 192, 384),
            "decoder_fusion_channels": 64,
        },
        SIZE,
        0.02,
    ),
}


def build(task: Task, weights: str | None) -> torch.nn.Module:
    kind, options, *_ = MODELS[task.model]
    network = kind(encoder_weights=weights, classes=len(task.classes), **options)
    return network.to(DEVICE, memory_format=torch.channels_last)


def logits(task: Task, network: torch.nn.Module, rgb: torch.Tensor, size: tuple) -> torch.Tensor:
    with torch.autocast(DEVICE.type, torch.bfloat16, task.bfloat16):
        found = network(NORMALISE(rgb).to(DEVICE, memory_format=torch.channels_last))
    return functional.interpolate(found.float(), size, mode="bilinear")


def train(task: Task) -> None:
    torch.manual_seed(0)
    *_, size, share = MODELS[task.model]
    frames = [
        (
            v2.functional.to_image(Image.open(path).convert("RGB")),
            tv_tensors.Mask(Image.open(task.data / "train/labels" / f"{path.stem}.png")),
        )
        for path in sorted((task.data / "train/rgb").iterdir())
    ]
    crop = v2.RandomResizedCrop(size, (0.45, 1), (4 / 3, 4 / 3))
    augment = v2.Compose([crop, v2.RandomHorizontalFlip(), v2.ColorJitter(0.4, 0.4, 0.4)])
    network = build(task, "imagenet")
    decoder = [*network.decoder.parameters(), *network.segmentation_head.parameters()]
    groups = [{"params": network.encoder.parameters()}, {"params": decoder}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    rates = [1e-3 * share, 1e-3]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, task.steps, pct_start=0.1)
    for _ in range(task.steps):
        batch = [augment(*frames[row]) for row in torch.randint(len(frames), (BATCH,))]
        rgb, labels = (torch.stack(each) for each in zip(*batch, strict=True))
        target = labels[:, 0].to(DEVICE).long() - 1
        found = logits(task, network, rgb, size)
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
        rgb = v2.functional.resize(v2.functional.to_image(image), MODELS[task.model][2])
        return logits(task, network, rgb[None], image.size[::-1])[0].argmax(0) + 1

    return predict


if __name__ == "__main__":
    serve(train, load)
