"""What `init` chooses, says and refuses."""

import numpy as np
import pytest
from support.data import class_folder, save, segmentation_folder
from typer.testing import CliRunner

from secondsight.cli import scaffold
from secondsight.cli.main import app
from secondsight.runtime.errors import UserError
from secondsight.settings import params


@pytest.fixture
def init(here, monkeypatch):
    monkeypatch.setattr(scaffold, "_start_versioning", lambda _: None)

    def run(arguments):
        result = CliRunner().invoke(app, f"init {arguments}", catch_exceptions=False)
        return result.output, params.load(here / arguments.split()[0] / "params.yaml")

    return run


def test_it_says_what_it_read_and_gives_each_task_its_pool(here, init):
    segmentation_folder(here / "rooms", 2, 0, 0, train_depth=False)
    save(np.zeros((3, 4, 3), np.uint8), here / "pool/rgb/a.png")
    save(np.uint16([[0, 5000, 10_000, 17_600]] * 3), here / "pool/depth/a.png")
    class_folder(here / "scenes", 1)
    class_folder(here / "more", 1)
    said, settings = init(
        "p --segmentation rooms --classification scenes --unlabelled more --unlabelled pool"
    )
    assert "depth: 5 to 17.6 m, 25% holes" in said
    assert "cannot be scored" in said
    shares = [float(line.split()[-1][:-1]) for line in said.splitlines() if line.endswith("%")]
    assert sum(shares) == pytest.approx(100, abs=0.1)
    assert settings.segmentation.size == (224, 294)
    assert settings.segmentation.data.unlabelled == here / "pool"
    assert settings.classification.datasets[0].unlabelled == here / "more"
    assert (here / "p/contact_sheet.jpg").exists()


def test_a_spare_band_becomes_the_sensor_and_a_setting_overrides_the_tiling(here, init):
    random = np.random.default_rng(0)
    save(random.integers(0, 256, (30, 400, 4), np.uint8), here / "set/train/rgb/a.png")
    save(random.integers(0, 2, (30, 400), np.uint8), here / "set/train/labels/a.png")
    (here / "set/classes.txt").write_text("dry\nwet")
    said, settings = init("set --segmentation set --modality nir --set tiles=true")
    assert "1 image, 400×30, in 2 tiles" in said
    assert settings.segmentation.data.sensor_bands == [4]


def test_a_project_cannot_lie_inside_its_data(here, init):
    class_folder(here, 1)
    with pytest.raises(UserError, match="inside its own data"):
        init(". --classification .")
    assert not (here / "params.yaml").exists()
