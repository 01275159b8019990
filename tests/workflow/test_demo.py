import csv
import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.projects import Project, compiles

from secondsight.workflow import plan
from secondsight.workflow.step import jobs_behind


def test_the_run_ends_with_the_tables_and_the_models_within_two_screens(built):
    for name in "segmentation", "ablation":
        table = built.path / f"results/demo/tables/{name}.tex"
        assert table.with_suffix(".txt").read_text().rstrip() in built.output
        words = "synthetic", "% code:", '"torch":', '"seeds": [0]'
        assert all(word in table.read_text() for word in words)
    assert "To use:\n  results/demo/models/segmentation/rgbd.safetensors" in built.output
    assert "preset=cpu" in built.output
    assert len(built.output.splitlines()) <= 80


def test_the_tables_and_the_metrics_agree(built):
    tree = built.path / "results/demo"
    metrics = json.loads((tree / "metrics.json").read_text())
    rounds = [
        metrics["segmentation"][arm][f"round{n}"]["miou"] for arm in ("rgb", "rgbd") for n in (0, 1)
    ]
    rows = [metrics["classification"]["textures"][row]["accuracy"] for row in plan.classifiers.ROWS]
    for name, column, expected in ("segmentation", "mIoU", rounds), ("ablation", "Textures", rows):
        with (tree / f"tables/{name}.csv").open(encoding="utf-8") as file:
            assert [float(row[column]) for row in csv.DictReader(file)] == pytest.approx(
                expected, abs=0.006
            )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_tables_compile(built, tmp_path):
    copies = [shutil.copy(path, tmp_path) for path in built.path.glob("results/demo/tables/*.tex")]
    assert len(copies) >= 2
    assert compiles(copies, tmp_path)


def test_planted_test_rooms_are_removed_and_listed(built):
    with (built.path / "results/demo/segmentation/duplicates.csv").open() as file:
        removed = {row["frame"].partition("/")[0]: row["match"] for row in csv.DictReader(file)}
    assert (removed["planted_0001"], removed["planted_0002"]) == ("0004", "0001")


def test_the_report_needs_no_network(built):
    page = (built.path / "results/demo/report.html").read_text()
    assert page.count('src="data:image/') == page.count("src=") >= 6
    assert "<script" not in page and 'href="http' not in page


def test_lint_is_clean(built):
    assert "Congratulations" in built.snakemake("--lint")


def test_planning_needs_only_what_snakemake_brings(built):
    script = """
import pathlib, sys
from secondsight.workflow import plan, session, step
run = step.Run(session.params.load(pathlib.Path("params.yaml")))
reasons = [job.call.outdated() for job in step.jobs_behind(plan.everything(run))]
print(*sys.modules)
"""
    imported = set(built.run(sys.executable, "-c", script).split())
    assert not imported & {"torch", "numpy", "h5py", "PIL", "rasterio", "pandas", "matplotlib"}


def test_snakemake_finds_the_jobs_of_the_papers_plan(tmp_path):
    project = Project.checkout(tmp_path).set(preset="paper", seeds=[0, 1])
    with project.planning() as run:
        jobs = jobs_behind([*plan.everything(run), *plan.reporting.study_tables(run)])
    expected = Counter(job.step.name for job in jobs)
    assert project.planned("all", "studies") == {"studies": 1, **expected}


def test_a_bad_setting_stops_with_one_message(built):
    output = built.snakemake("--config", "round=2", succeeds=False)
    assert "Did you mean `rounds`?" in output
    assert "Traceback" not in output


def test_without_conda_the_message_says_what_to_install(built):
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    assert "Install Miniforge" in built.snakemake(
        "--use-conda", succeeds=False, PATH=path, CONDA_EXE=""
    )


def test_a_failed_job_ends_with_its_message_and_leaves_nothing(tmp_path):
    (tmp_path / "mirror").mkdir()
    (tmp_path / "mirror/UCMerced_LandUse.zip").write_bytes(b"PK")
    project = Project.checkout(tmp_path).set(preset="cpu", downloads={"mirrors": ["mirror"]})
    output = project.snakemake("data/raw/UCMerced_LandUse.zip.verified", succeeds=False)
    assert "UCMerced_LandUse.zip has the wrong checksum" in output[-800:]
    assert "Traceback" not in output
    assert not [path for name in ("data", "results") for path in (tmp_path / name).rglob("*.*")]


def test_a_run_that_is_cut_short_on_purpose_succeeds(project):
    project.set(tables={"ablation_caption": "Another"})
    assert project.jobs("--until", "table") >= {"table/ablation"}
    assert project.planned().keys() == {"report"}
