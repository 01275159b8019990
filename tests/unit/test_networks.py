import pytest
import timm
import torch

from secondsight.models.segmenter import Segmenter, SegmenterSpec
from secondsight.networks import heads
from secondsight.networks.adapnet import AdapNet
from secondsight.networks.batch import Batch
from secondsight.networks.blocks import Dropout
from secondsight.networks.light import LightNet
from secondsight.networks.sensor import Sensor
from secondsight.runtime import hardware
from secondsight.segmentation.augment import add_noise
from secondsight.segmentation.train import loss_of, optimiser_for
from secondsight.settings.classification import Head, Members
from secondsight.settings.segmentation import Loss, Network, Noise, Schedule

RESNET = "resnet50.a1_in1k"


def count(network):
    return sum(each.numel() for name, each in network.named_parameters() if "auxiliary" not in name)


@pytest.mark.parametrize(
    "streams, published", [(("rgb",), 30_147_226), (("rgb", "depth"), 56_184_288)]
)
def test_adapnet_has_the_published_size(streams, published):
    assert count(AdapNet(RESNET, streams, 13, pretrained=False)) == pytest.approx(
        published, rel=1e-3
    )


def test_the_encoder_holds_the_imagenet_weights():
    original = timm.create_model(RESNET, pretrained=True)
    ours = AdapNet(RESNET, ("rgb",), 13).encoders["rgb"].resnet
    halves = [half.weight for half in ours.layer4[1].conv2.halves]
    assert torch.equal(torch.cat(halves), original.layer4[1].conv2.weight)
    assert torch.equal(ours.layer1[0].bn1.running_mean, original.layer1[0].bn1.running_mean)


def test_the_full_ensemble_has_the_papers_size():
    with torch.device("meta"):
        head = Head(channels=256, hidden=4096)
        network = heads.build("ensemble", [256, 512, 512], 14, 21, head, Members(count=10))
    assert count(network) == pytest.approx(1.35e9, rel=0.005)


@pytest.mark.parametrize("subsets, depends", [("chained", True), ("independent", False)])
def test_a_chained_member_reads_the_one_before(subsets, depends):
    layer = heads.Subsets(6, 4, Members(count=2, subsets=subsets))
    layer(torch.randn(2, 6, 3, 3))[1].square().sum().backward()
    assert (layer.from_maps[0].weight.grad is not None) == depends


def test_an_rgbd_student_starts_as_its_rgb_teacher():
    teacher, student = LightNet(8, 16, 3).eval(), LightNet(8, 16, 3, sensor_channels=5).eval()
    assert not student.load_state_dict(teacher.state_dict(), strict=False).unexpected_keys
    rgb, depth, features = (
        torch.rand(2, 3, 24, 32),
        torch.rand(2, 5, 24, 32),
        torch.rand(2, 8, 3, 4),
    )
    torch.testing.assert_close(
        student(Batch(rgb, depth, features)), teacher(Batch(rgb, None, features))
    )


@pytest.mark.parametrize(
    "network",
    [
        Network(kind="adapnet", backbone=RESNET, frozen=False),
        Network(backbone="vit_small_patch14_dinov2.lvd142m", frozen=False, width=16),
    ],
    ids=["SSMA", "fine-tuned DINOv2"],
)
def test_whole_networks_train_on_the_device_at_hand(network):
    """This is a CUDA test wherever there is a GPU."""
    torch.manual_seed(0)
    spec = SegmenterSpec(
        "segmenter", "rgbd", network, (42, 70), ["a", "b"], [0, 1], Sensor("depth", 1, 1, format=2)
    )
    model = Segmenter(spec, pretrained=False)
    batch = spec.inputs(torch.rand(2, 3, 42, 70) * 255, torch.rand(2, 1, 42, 70) + 1)
    batch = batch.each(hardware.upload)
    batch.target = torch.rand(2, 2, 42, 70, device=hardware.device()).softmax(1)
    loss_of(model, add_noise(batch, Noise()), Loss()).backward()
    first = model.network.pretrained_parameters()[0]
    before = first.detach().clone()
    optimiser_for(model, Schedule(weight_decay=0)).step()
    assert all(
        each.grad.isfinite().all() for each in model.network.parameters() if each.grad is not None
    )
    assert not torch.equal(first, before)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(share):
    torch.manual_seed(0)
    ones = torch.ones(7, 99, 31, 62).to(memory_format=torch.channels_last)[..., ::2]
    layer = Dropout(share)
    output = layer(ones)
    dropped = output == 0
    assert dropped.float().mean().item() == pytest.approx(share, abs=0.003)
    both = dropped[:, 1:] & dropped[:, :-1]
    assert both.float().mean().item() == pytest.approx(share**2, abs=0.003)
    assert output.mean().item() == pytest.approx(1, abs=0.02)
    assert torch.equal(layer.eval()(ones), ones)
