"""The papers' own figures. Tables show them only when asked, and always marked as quoted."""

BURNEL_MIOU = {
    "rgb/round0": 51.42,
    "rgb/round1": 53.90,
    "rgb/round3": 54.95,
    "rgbd/round0": 54.03,
    "rgbd/round1": 54.53,
    "rgbd/round3": 56.41,
}

_ROWS = "plain", "multilayer", "covariance", "multilayer_covariance", "ensemble"
AKODAD_ACCURACY = {
    name: dict(zip(_ROWS, figures, strict=True))
    for name, figures in {
        "ucmerced": (91.96, 95.31, 91.07, 96.21, 98.44),
        "aid": (81.26, 87.56, 80.39, 88.00, 88.95),
        "dtd": (65.54, 66.15, 65.36, 69.27, 71.27),
        "indoor67": (62.49, 63.68, 66.00, 72.43, 73.79),
    }.items()
}
