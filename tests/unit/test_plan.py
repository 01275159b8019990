"""The protocol, read from the plan alone: no job runs here."""

import importlib
import inspect
import re
from collections import Counter

import pytest
from pydantic import TypeAdapter
from support.projects import ROOT

from secondsight.settings import params
from secondsight.workflow import plan
from secondsight.workflow.plan import ingest, reporting, segmenters
from secondsight.workflow.step import Run, jobs_behind


def planned(preset, **overrides):
    return Run(params.load(ROOT / "params.yaml", {"preset": preset, "seeds": [3, 1]} | overrides))


@pytest.fixture(params=["demo", "cpu", "paper"])
def run(request):
    return planned(request.param)


def all_jobs(run):
    return jobs_behind([*plan.everything(run), *reporting.study_tables(run)])


def segmenter_trainings(run):
    names = [(seed, name) for seed in run.settings.seeds for name in segmenters.networks(run)]
    return {(seed, name): segmenters.training(run, seed, name) for seed, name in names}


def test_every_step_has_a_rule_of_its_name():
    rules = "".join(path.read_text() for path in ROOT.glob("workflow/rules/*.smk"))
    blocks = dict(re.findall(r"^rule (\w+):\n((?: .*\n)+)", rules, re.MULTILINE))
    assert blocks.keys() == plan.STEPS.keys()
    for name, block in blocks.items():
        assert set(re.findall(r"steps\.(\w+)", block)) == {name}
        assert all(f"    {word}:" in block for word in ("log", "benchmark", "conda", "resources"))


def test_every_file_has_one_writer(run):
    writers = Counter(path for job in all_jobs(run) for path in job.call.files)
    assert set(writers.values()) == {1}


def test_every_job_fits_its_functions_signature(run):
    for job in all_jobs(run):
        call = job.call
        module, _, name = call.function.partition(":")
        function = getattr(importlib.import_module(f"secondsight.{module}"), name)
        signature = inspect.signature(function, eval_str=True)
        offered = dict.fromkeys({"checkpoint", "refresh"} & signature.parameters.keys())
        signature.bind(**call.inputs, **call.settings, **call.hints, **call.outputs, **offered)
        for key, value in call.settings.items():
            TypeAdapter(signature.parameters[key].annotation).validate_python(value)


def test_test_frames_reach_a_segmenter_only_through_the_search_for_copies(run):
    test = ingest.frames(run, "test")
    for training in segmenter_trainings(run).values():
        readers = {job.step.name for job in jobs_behind([training["model"]]) if test in job.inputs}
        assert readers == {"remove_duplicates"}


def test_each_round_follows_from_the_last_and_from_no_other_seed(run):
    trainings = segmenter_trainings(run)
    for (seed, name), job in trainings.items():
        teachers = {key for key, each in trainings.items() if each in job.ancestors()}
        assert {each_seed for each_seed, _ in teachers} <= {seed}
        arm, _, round = name.partition("/round")
        earlier = {f"{arm}/round{n}" for n in range(1, int(round))} | {"rgb/round0"}
        if round != "0":
            assert {each for _, each in teachers} == earlier


def test_the_models_target_trains_no_baseline_and_makes_no_table(run):
    jobs = jobs_behind(plan.models(run))
    trained = {key for key, job in segmenter_trainings(run).items() if job in jobs}
    assert trained == {(3, "rgb/round0"), *((3, f"rgbd/round{n}") for n in (1, 2, 3))}
    assert not any(job.step.function.startswith("reporting") for job in jobs)
    assert jobs < jobs_behind(plan.everything(run))


@pytest.mark.parametrize("more", [{"rounds": 4}, {"seeds": [3, 1, 2]}])
def test_more_rounds_or_seeds_change_no_earlier_training(more):
    before, after = (
        {job.call.files[0]: job.call for job in jobs_behind(plan.everything(run))}
        for run in (planned("demo"), planned("demo", **more))
    )
    changed = [path for path in before if before[path] != after.get(path)]
    assert changed
    assert not [path for path in changed if re.search(r"/(seed\d+|features|prepared)/", str(path))]


def test_downloads_hold_all_that_comes_from_the_network():
    run = planned("paper")
    fetching = ("download", "sample_raw_videos", "fetch_weights")
    needed = {job for job in all_jobs(run) if job.step.name in fetching}
    assert {job.step.name for job in needed} == set(fetching)
    assert needed == jobs_behind(plan.downloads(run))


def test_asking_for_float32_changes_the_features_but_not_the_stores(monkeypatch):
    def exact(run):
        return {job.step.name for job in jobs_behind(plan.everything(run)) if job.call.exact}

    assert exact(planned("cpu")) == set()
    monkeypatch.setenv("SECONDSIGHT_EXACT", "1")
    changed = exact(planned("cpu"))
    assert {"segmentation_features", "classification_features"} <= changed
    assert not changed & {"fetch_weights", "ingest_nyu", "remove_duplicates"}
