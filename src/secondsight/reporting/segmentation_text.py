"""What is said of a segmentation run. The sensor goes by its own name."""

from secondsight.reporting.summary import Summary
from secondsight.reporting.wording import counted
from secondsight.scoring.intervals import Estimate

RIVALS = {
    "rgb_teacher": "the RGB teacher",
    "rgb_student": "the last RGB student",
    "rgbd_supervised": "the supervised model with the sensor",
}


def sensor(summary: Summary) -> str:
    return summary.settings["segmentation"]["data"]["modality"]


def arm_title(summary: Summary, arm: str) -> str:
    if arm == "rgb":
        return "RGB"
    return "RGB-D" if sensor(summary) == "depth" else f"RGB + {sensor(summary)}"


def run_title(summary: Summary, run: str) -> str:
    arm, _, number = run.partition("/round")
    stage = "supervised" if number == "0" else counted(int(number), "round") + "*"
    return f"{arm_title(summary, arm)}, {stage}"


def rounds(summary: Summary, arm: str) -> dict[int, str]:
    """The arm's runs, by round."""
    parts = {run: run.partition("/round") for run in summary.runs}
    return {int(number): run for run, (name, _, number) in parts.items() if name == arm}


def last(summary: Summary, arm: str) -> str:
    return f"{arm}/round{summary.settings['rounds']}"


def gains(summary: Summary) -> dict[str, Estimate]:
    """Of the last student with the sensor, over the three systems that the paper compares."""
    runs = zip(RIVALS, ("rgb/round0", last(summary, "rgb"), "rgbd/round0"), strict=True)
    found = {name: summary.gain(last(summary, "rgbd"), run) for name, run in runs}
    return {name: gain for name, gain in found.items() if gain}


def classes(summary: Summary) -> list[str]:
    return next((each["classes"] for each in summary.scored.values()), [])


def source(summary: Summary) -> str:
    data = summary.settings["segmentation"]["data"]
    return data["folder"] or ("Generated rooms" if data["synthetic"] else "NYU Depth V2")


def frames(summary: Summary) -> str:
    counts = summary.facts["counts"]
    pool = f"a pool of {counts['pool']:,}" if counts["pool"] else "no pool"
    scored = f"{counts['scored']:,} {'held out and ' * summary.facts['held_out']}scored"
    return f"{source(summary)}: {counted(counts['labelled'], 'labelled frame')}, {pool}, {scored}."


def smoothing(summary: Summary) -> list[str]:
    """That the arms are treated alike, where there are two."""
    if not rounds(summary, "rgbd"):
        return []
    if not summary.settings["segmentation"]["prediction_smoothing"]:
        return ["No model's output is smoothed."]
    guides = f"what it sees: colour, or colour and {sensor(summary)}"
    return [f"Every model's output is smoothed by one filter, guided by {guides}."]


def gaps(summary: Summary) -> list[str]:
    """What was not trained, scored or used, and why."""
    name, counts = sensor(summary), summary.facts["counts"]
    with_sensor = rounds(summary, "rgbd")
    unscored = [run for run in with_sensor.values() if run not in summary.scored]
    reasons = {
        "Nothing was scored: there is no test part, and no labelled frame was held out.": (
            not counts["scored"]
        ),
        "There is no unlabelled pool, so nothing was self-trained.": not counts["pool"],
        f"No training frame has {name}, so no model uses it.": not with_sensor,
        f"The labelled frames have no {name}, so no supervised model uses it.": (
            with_sensor and 0 not in with_sensor
        ),
        f"The pool has no {name}, so no self-trained model uses it.": (
            counts["pool"] and list(with_sensor) == [0]
        ),
        f"The scored frames have no {name}, so the models that use it were not scored.": (
            unscored and counts["scored"]
        ),
    }
    return [*filter(reasons.get, reasons), *unused_sensor(summary)]


def unused_sensor(summary: Summary) -> list[str]:
    used = [each["used"] for each in summary.facts["views"]]
    if all(used):
        return []
    which = f"In {used.count(False)} of {len(used)} seeds, the" if any(used) else "The"
    return [
        f"{which} {sensor(summary)} sensor showed nothing that matches the colour frames, so "
        "self-training did not use it. Its files may be misaligned or paired with the wrong "
        "frames, the pool too small, or the teacher too weak."
    ]
