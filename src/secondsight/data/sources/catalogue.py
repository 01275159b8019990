"""Where the public data sets live, and how their archives are laid out."""

from dataclasses import dataclass

NYU = "https://horatio.cs.nyu.edu/mit/silberman"
_NYU_MAPPINGS = "https://github.com/ankurhanda/nyuv2-meta-data/raw/master"
_HUB = "https://huggingface.co/datasets"
_INDOOR = "http://groups.csail.mit.edu/vision/LabelMe/NewImages"

NYU_LABELLED = "nyu_depth_v2_labeled.mat"
NYU_RAW = "nyu_depth_v2_raw.zip"


@dataclass(frozen=True)
class Download:
    checksum: str
    sites: tuple[str, ...]
    """Folders that serve the file under its own name, in the order to try."""


DOWNLOADS = {
    NYU_LABELLED: Download(
        "sha256:2d724b0c0ab358aa1ce5df855e5bd14a2279ab7202efe22f32a30d612dcb86aa",
        (f"{NYU}/nyu_depth_v2",),
    ),
    "splits.mat": Download(
        "sha256:6e081404491a8bfba2f066beaa9713ef6046f9007aa5f799f2a350506a580cee",
        (f"{NYU}/indoor_seg_sup",),
    ),
    "classMapping40.mat": Download(
        "sha256:ff177194cce9a2163517f1e1e6f1c64c50987162f542dedddc04bbf6ebe6d851", (_NYU_MAPPINGS,)
    ),
    "class13Mapping.mat": Download(
        "sha256:4e79ab24c345896c19abc62476b2c3520f3e2db00f71f868c5027208af48a3de", (_NYU_MAPPINGS,)
    ),
    "UCMerced_LandUse.zip": Download(
        "sha256:06c539ef28703a58fb07bd2837991ac7c48b813b00bb12ac197efd813a18daeb",
        (
            f"{_HUB}/torchgeo/ucmerced/resolve/7c5ef3454d9b1cccfa7ccde0c01fc8f00a45909a",
            "http://weegee.vision.ucmerced.edu/datasets",
        ),
    ),
    "AID.zip": Download(
        "sha256:79345ef1766e85f7b92cf556c809c4f32ff24228ae71aadf96780f74f48c26a4",
        (f"{_HUB}/isaaccorley/aid/resolve/e6767964e40f567a18eac6e6ca5fce397e4ce411",),
    ),
    "dtd-r1.0.1.tar.gz": Download(
        "sha256:e42855a52a4950a3b59612834602aa253914755c95b0cff9ead6d07395f8e205",
        ("https://www.robots.ox.ac.uk/~vgg/data/dtd/download", "https://thor.robots.ox.ac.uk/dtd"),
    ),
    "indoorCVPR_09.tar": Download(
        "sha1:0b252516e746ba428b96af408d2e8162d9b08ac5",
        (_INDOOR, f"https://web.archive.org/web/20210422054918id_/{_INDOOR}"),
    ),
    "TrainImages.txt": Download(
        "sha256:7ec85f88735739d8159061e4bcf6a9765aab8606ab444605b3f8e0641be0260e",
        ("https://web.mit.edu/torralba/www",),
    ),
    "TestImages.txt": Download(
        "sha256:906c529a5a0918feec371de5b07a465ddb1f15ebaebc90a33cc321c371133bf1",
        ("https://web.mit.edu/torralba/www",),
    ),
}

_WHOLE_PARTS = (
    "basements cafe furniture_stores home_offices libraries office_kitchens playrooms "
    "reception_rooms studies study_rooms"
)
_SPLIT_PARTS = {
    "bathrooms": 4,
    "bedrooms": 7,
    "bookstore": 3,
    "dining_rooms": 2,
    "kitchens": 3,
    "living_rooms": 4,
    "misc": 2,
    "offices": 2,
}
NYU_RAW_PARTS = [f"{name}.zip" for name in _WHOLE_PARTS.split()] + [
    f"{name}_part{part + 1}.zip" for name, parts in _SPLIT_PARTS.items() for part in range(parts)
]


@dataclass(frozen=True)
class ClassArchive:
    title: str
    file: str
    root: str
    """The folder in the archive that holds one subfolder a class."""
    train_fraction: float = 0.8
    train_lists: tuple[str, ...] = ()
    test_lists: tuple[str, ...] = ()
    """The official split: members of the archive, or files in DOWNLOADS."""
    synthetic: bool = False


IMAGE_SETS = {
    "ucmerced": ClassArchive("UC Merced", "UCMerced_LandUse.zip", "UCMerced_LandUse/Images"),
    "aid": ClassArchive("AID", "AID.zip", "AID", train_fraction=0.2),
    "dtd": ClassArchive(
        "DTD",
        "dtd-r1.0.1.tar.gz",
        "dtd/images",
        train_lists=("dtd/labels/train1.txt", "dtd/labels/val1.txt"),
        test_lists=("dtd/labels/test1.txt",),
    ),
    "indoor67": ClassArchive(
        "Indoor-67",
        "indoorCVPR_09.tar",
        "Images",
        train_lists=("TrainImages.txt",),
        test_lists=("TestImages.txt",),
    ),
    "textures": ClassArchive("Textures", "textures.zip", "textures/Images", 0.5, synthetic=True),
    "weaves": ClassArchive("Weaves", "weaves.tar.gz", "weaves/images", 0.5, synthetic=True),
}

SYNTHETIC = [NYU_LABELLED, "splits.mat", "classMapping40.mat", "class13Mapping.mat", NYU_RAW] + [
    archive.file for archive in IMAGE_SETS.values() if archive.synthetic
]
"""The files that the demo generates."""
