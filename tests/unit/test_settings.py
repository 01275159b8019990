import re

import pytest
from support.projects import ROOT

from secondsight.runtime.errors import UserError
from secondsight.settings import params
from secondsight.settings.base import Section
from secondsight.settings.run import Settings
from secondsight.workflow import plan
from secondsight.workflow.plan.ingest import slug
from secondsight.workflow.step import Run

SHIPPED = (ROOT / "params.yaml").read_text()


def load(tmp_path, extra="", **overrides):
    (tmp_path / "params.yaml").write_text(SHIPPED + extra)
    settings = params.load(tmp_path / "params.yaml", overrides)
    plan.check(Run(settings))
    return settings


def test_overrides_beat_top_level_keys_which_beat_the_preset(tmp_path):
    settings = load(tmp_path, "rounds: 5\nseeds: [7]\n", preset="paper", rounds="2")
    assert (settings.rounds, settings.seeds, settings.segmentation.network.kind) == (
        2,
        [7],
        "adapnet",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_as_people_save_it(tmp_path, encoding):
    extra = "segmentation: {student: {learning_rate: 1e-3}}\ntables: {quote_papers: yes}\n"
    (tmp_path / "saved.yaml").write_text(SHIPPED + extra, encoding, newline="\r\n")
    settings = params.load(tmp_path / "saved.yaml")
    assert settings.segmentation.student.learning_rate == 0.001
    assert settings.tables.quote_papers is True


@pytest.mark.parametrize(
    "extra, complaint",
    [
        ("round: 2", "round: no such setting. Did you mean `rounds`?"),
        (
            "segmentation: {student: {step: 1}}",
            "segmentation.student.step: no such setting. Did you mean `steps`?",
        ),
        ("classification: {datasets: [{name: aid, folders: x}]}", "Did you mean `folder`?"),
        ("classification: {datasets: [ucmerce]}", "Did you mean `ucmerced`?"),
        ("rounds: three", "rounds: Input should be a valid integer"),
        ("rounds: yes", "rounds: expected a number"),
        ("seeds: [1, 1]", "seeds holds a value twice"),
        ("preset: cpu", "sets `preset` again"),
        ("segmentation: {size: [100, 100]}", "multiple of 14"),
        ("segmentation: {data: {folder: nowhere}}", "The folder nowhere is missing"),
        ("segmentation: {data: {classes: [bed]}}", "data.classes: Input should be 13 or 40"),
        ("rounds: [", "params.yaml cannot be read"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, extra, complaint):
    with pytest.raises(UserError, match=re.escape(complaint)):
        load(tmp_path, extra)


def test_an_own_folder_inherits_nothing_of_the_presets_data():
    merged = params.load(ROOT / "params.yaml", {"segmentation": {"data": {"folder": "mine"}}})
    assert (merged.segmentation.data.labelled_fraction, merged.segmentation.data.synthetic) == (
        1,
        False,
    )


def test_unsafe_names_get_distinct_safe_slugs():
    slugs = [slug(name) for name in ("a b", "a/b", "..", "部屋", "-rf", "a-b")]
    assert len(set(slugs)) == 6
    assert all(re.fullmatch(r"\w[\w-]*", each, re.ASCII) for each in slugs)


def test_the_manual_names_every_setting():
    def names(model):
        for name, value in vars(model).items():
            yield name
            if isinstance(value, Section):
                yield from names(value)

    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert {
        name for name in names(Settings(preset="x")) if not re.search(rf"[`.]{name}[`.]", manual)
    } == set()
