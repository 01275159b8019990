import csv

from PIL import Image, ImageEnhance
from support.data import save, segmentation_folder

from secondsight.data.sources import folders
from secondsight.runtime.files import read_json
from secondsight.segmentation.duplicates import assign_roles
from secondsight.settings.segmentation import Duplicates


def test_look_alikes_leave_the_pool_and_copies_the_labelled_set(here):
    data = segmentation_folder(here / "data", 12, 12, 6)
    test = [Image.open(data / f"test/rgb/0{number}.png") for number in range(2)]
    relit = ImageEnhance.Brightness(test[0].crop((8, 6, 160, 120))).enhance(0.8)
    save(relit, data / "unlabelled/rgb/03.png", format="JPEG", quality=90)
    save(test[1], data / "train/rgb/05.png")
    stores = [here / f"{part}.h5" for part in ("train", "unlabelled", "test")]
    for path in stores:
        folders.ingest(data, path.stem, (120, 160), "depth", None, path)
    assign_roles(stores, Duplicates(), 0, False, here / "roles.json", here / "removed.csv")
    roles = read_json(here / "roles.json")
    with (here / "removed.csv").open() as file:
        removed = {(row["part"], row["frame"]): row["match"] for row in csv.DictReader(file)}
    assert removed == {("train", "05"): "01", ("unlabelled", "03"): "00"}
    assert ["train", 5] not in roles["labelled"] + roles["pool"]
    assert ["unlabelled", 3] not in roles["pool"]
