"""Phrases that every table and figure shares."""

from collections.abc import Mapping

from secondsight.data.sources.catalogue import IMAGE_SETS
from secondsight.reporting.layout import figure
from secondsight.reporting.summary import Summary
from secondsight.scoring.intervals import Estimate


def comparisons(subject: str, differences: Mapping[str, Estimate | None]) -> list[str]:
    """A sentence, if there is anything to compare. Only an interval clear of zero takes a side."""
    parts = [
        f"{_verdict(each)} {rival} ({figure(each)})" for rival, each in differences.items() if each
    ]
    return [f"{subject} is {'; '.join(parts)}."] if parts else []


def _verdict(difference: Estimate) -> str:
    low, high = difference.interval or (0, 0)
    return "above" if low > 0 else "below" if high < 0 else "not shown to differ from"


def caption(summary: Summary, text: str) -> str:
    """Whatever the wording, a caption keeps the facts that change what its figures mean."""
    return " ".join([text, *caveats(summary)])


def caveats(summary: Summary) -> list[str]:
    settings = summary.settings
    if summary.task == "segmentation":
        data = settings["segmentation"]["data"]
        synthetic, leaky = data["synthetic"], data["raw"]["keep_test_scenes"]
    else:
        sets = settings["classification"]["datasets"]
        synthetic = any(not each["folder"] and IMAGE_SETS[each["name"]].synthetic for each in sets)
        leaky = False
    seeds = len(settings["seeds"])
    scores = filter(None, map(summary.score, summary.scored))
    facts = {
        "The data is synthetic.": synthetic,
        "The pool includes videos of the test scenes, as in the paper.": leaky,
        "Scored on validation data, not the test set.": settings["validation"],
        f"Mean ± standard deviation of {seeds} seeds.": seeds > 1 and summary.scored,
        "One seed, so intervals leave out the luck of training.": seeds == 1 and summary.scored,
        "Images that are all of one scene give no interval.": any(
            each.interval is None for each in scores
        ),
    }
    return list(filter(facts.get, facts))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
