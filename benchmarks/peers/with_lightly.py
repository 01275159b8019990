"""LightlyTrain's DINOv2 segmenters, with timm's copy of the weights and no usage reports."""

import os
from pathlib import Path

import timm
import torch

from benchmarks.peers.task import BATCH, Task, serve

MODELS = {
    # LightlyTrain's name for the backbone and for the head, and timm's for the same weights.
    "linear-dinov2": ("vitb14", "linear", "vit_base_patch14_reg4_dinov2.lvd142m"),
    "eomt-dinov2": ("vits14", "eomt", "vit_small_patch14_reg4_dinov2.lvd142m"),
}
SIZE = 336, 448


def lightly(task: Task):
    weights = task.out.parent / "lightly-weights"
    os.environ.update(
        LIGHTLY_TRAIN_EVENTS_DISABLED="1",
        NO_ALBUMENTATIONS_UPDATE="1",
        LIGHTLY_TRAIN_CACHE_DIR=str(weights),
        LIGHTLY_TRAIN_MODEL_CACHE_DIR=str(weights),
    )
    backbone, _, name = MODELS[task.model]
    download = weights / f"dinov2_{backbone}_reg4_pretrain.pth"
    if not download.exists():
        convert(name, download)
    import lightly_train

    return lightly_train


def convert(name: str, path: Path) -> None:
    """Undo timm's changes to Meta's checkpoint."""
    state = timm.create_model(name, pretrained=True).state_dict()
    state["mask_token"] = torch.zeros_like(state["cls_token"][0])
    state["register_tokens"] = state.pop("reg_token")
    # timm has added the class token's position to that token.
    state["pos_embed"] = torch.cat([state["mask_token"][None], state["pos_embed"]], 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(state, path)


def train(task: Task) -> None:
    backbone, head, _ = MODELS[task.model]
    frames = {"images": task.data / "train/rgb", "masks": task.data / "train/labels"}
    # Its warm-up is set for 40,000 steps, and would outlast these runs.
    warm_up = {"lr_warmup_steps": (task.steps // 20 + 1, task.steps // 10 + 1)}
    lightly(task).train_semantic_segmentation(
        out=task.out,
        model=f"dinov2/{backbone}-{head}",
        data={
            "train": frames,
            "val": {"images": task.data / "test/rgb", "masks": task.data / "test/labels"},
            "classes": dict(enumerate(["void", *task.classes])),
            "ignore_classes": [0],
        },
        steps=task.steps,
        batch_size=BATCH,
        gradient_accumulation_steps=1,
        precision="bf16-mixed" if task.bfloat16 else "32-true",
        model_args=warm_up if head == "eomt" else {"lr": 0.005},
        transform_args={"image_size": SIZE},
        overwrite=True,
    )


def load(task: Task):
    model = lightly(task).load_model(task.out / "exported_models/exported_last.pt")
    device = next(model.parameters()).device.type
    return torch.autocast(device, torch.bfloat16, task.bfloat16)(model.predict)


if __name__ == "__main__":
    serve(train, load)
