import csv
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from support.projects import compiles
from support.results import ROWS, SKILLS, Classification, Segmentation

from secondsight.io.csvfile import write_csv
from secondsight.reporting import latex, metrics, page, tables
from secondsight.reporting.layout import Column, Table
from secondsight.runtime.errors import UserError
from secondsight.settings.run import Tables

NAMES = [
    "a_b & 50% {x}",
    "<script>",
    "=1+1",
    r"\input{/x} $^~#",
    "[1]",
    "*",
    "café 部屋 ą",
    'a\n\n"`b',
]
LATIN_1 = b"caf\xe9".decode(errors="surrogateescape")
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def prose(file):
    return " ".join(file.read_text("utf-8").split())


def write_page(results, figures, to_label=None):
    summary, scores = results.files
    page.write([summary], [scores], figures, Tables(), results.tree / "report.html", to_label)
    return prose(results.tree / "report.html")


def write_metrics(results):
    summary, scores = results.files
    metrics.write([summary], [scores], results.tree / "metrics.json", results.tree / "rounds.csv")
    return json.loads((results.tree / "metrics.json").read_text())


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    classes = ["road", LATIN_1, "<b>", "$x"]
    return Segmentation(tmp_path_factory.mktemp("night"), classes=classes, seeds=[0, 4], used=False)


@pytest.fixture(scope="module")
def birds(tmp_path_factory):
    sizes = {LATIN_1: 100, "NA": 15, "=1+1": 30}
    return Classification(tmp_path_factory.mktemp("birds"), sizes, ROWS | {"self_trained": 0.93})


def test_tables_and_metrics_agree_with_the_tidy_scores(night):
    scores = pd.read_csv(night.files[1])
    rows = scores.query("run == 'rgbd/round3'")
    involved = rows[(rows["class"] == "road") | (rows["predicted"] == "road")]
    hits = involved[involved["class"] == involved["predicted"]].groupby("seed")["count"].sum()
    iou = 100 * hits / involved.groupby("seed")["count"].sum()
    recall = 100 * hits / rows[rows["class"] == "road"].groupby("seed")["count"].sum()
    by_iou, papers = (
        pd.read_csv(night.table(name)[1]).iloc[-1] for name in ("segmentation_iou", "segmentation")
    )
    assert (by_iou["road"], papers["road"]) == pytest.approx((iou.mean(), recall.mean()), abs=0.006)
    numbers = write_metrics(night)["segmentation"]
    assert numbers["rgbd"]["round3"]["miou"] == pytest.approx(papers["mIoU"], abs=0.006)
    gain = numbers["gain_over"]["rgb_student"]
    assert list(gain) == ["miou", "miou_std", "miou_low", "miou_high"]
    assert gain["miou"] == pytest.approx(
        papers["mIoU"] - numbers["rgb"]["round3"]["miou"], abs=0.01
    )


@pytest.mark.parametrize(("skill", "bold"), [(0.705, 0), (0.9, 1)])
def test_only_a_winner_that_the_data_tells_from_the_rest_is_bold(tmp_path, skill, bold):
    tex, _, _ = Segmentation(tmp_path, skills={"rgb/round0": 0.7, "rgbd/round0": skill}).table(
        "segmentation"
    )
    assert tex.read_text().count(r"\textbf") == 5 * bold
    assert ("No score is shown to be above" in tex.read_text()) != bold


def test_a_loss_is_never_called_a_gain(tmp_path):
    rows = ROWS | {"plain": 1, "multilayer_covariance": 0.6, "ensemble": 0.6}
    said = prose(Classification(tmp_path, dict.fromkeys("ab", 150), rows).table("ablation")[2])
    assert "the ensemble is below the first row (−" in said
    assert "not shown to differ from the fourth" in said and "gain" not in said


def test_any_caption_says_how_both_arms_were_filtered(night, tmp_path):
    smoothed = Segmentation(tmp_path, smoothing=3)
    said = prose(smoothed.table("segmentation", segmentation_caption="Mine.")[2])
    assert said.startswith("Mine. Every model's output is smoothed by one filter")
    assert "colour and thermal" in said
    assert "No model's output is smoothed" in prose(night.table("segmentation")[2])


@pytest.mark.parametrize(
    ("skills", "frames", "reason"),
    [
        ({"rgb/round0": 0.7, "rgb/round1": 0.7}, 4, "No training frame has thermal"),
        ({"rgb/round0": 0.7, "rgbd/round0": 0.7}, 4, "no unlabelled pool"),
        ({"rgb/round0": 0.7, "rgbd/round1": 0.7}, 4, "The labelled frames have no thermal"),
        ({"rgb/round0": 0.7, "rgbd/round0": None}, 4, "The scored frames have no thermal"),
        (dict.fromkeys(["rgb/round0", "rgb/round1", "rgbd/round0"], 0.7), 4, "pool has no thermal"),
        (dict.fromkeys(SKILLS), 0, "Nothing was scored"),
    ],
)
def test_what_is_missing_is_explained(tmp_path, skills, frames, reason):
    results = Segmentation(tmp_path, skills=skills, frames=frames)
    said = prose(results.table("segmentation")[2])
    assert reason in said
    assert ("not scored" in said) == (None in skills.values())
    assert write_page(results, results.figures(["duplicates"])).count(reason) == 1
    assert (write_metrics(results)["segmentation"]["rgb"]["round0"]["miou"] is None) == (not frames)


def test_the_page_shows_what_the_sensor_bought_and_calls_it_by_its_name(night):
    to_label = night.tree / "to_label.csv"
    write_csv(to_label, [["rank", "part", "frame", "score"], [1, "unlabelled", "007", 0.5]])
    figures = night.figures(["rounds", "confusion", "examples", "disputed", "duplicates", "curves"])
    html = write_page(night, figures, to_label).partition("<details>")[0]
    assert html.count('src="data:image/png') == 6 and ">007<" in html
    assert html.count("The thermal sensor showed nothing that matches the colour frames") == 1
    assert "café" in html and "&lt;b&gt;" in html and "network on the readings" in html
    words = " ".join(word for word in html.split() if "base64" not in word)
    assert "depth" not in words.lower() and "RGB-D" not in words


def test_wrong_answers_and_doubtful_labels_are_listed_with_a_latin_1_class(birds):
    html = write_page(birds, birds.figures(["confusion", "wrong", "doubtful", "gradcam", "curves"]))
    wrong, doubtful = (
        pd.read_csv(birds.tree / f"{name}.csv", keep_default_na=False)
        for name in ("wrong", "doubtful")
    )
    final = write_metrics(birds)["classification"]["birds"]["final"]
    assert 100 * (1 - len(wrong) / 145) == pytest.approx(final["accuracy"], abs=1e-3)
    assert wrong["probability"].is_monotonic_decreasing and "café" in set(wrong["class"])
    assert doubtful["doubt"].is_monotonic_decreasing and len(doubtful) == 145
    assert "Use final.safetensors" in html and "fitted on 116 images, scored on 29 others" in html


def test_balanced_accuracy_is_shown_where_classes_differ_in_size(birds, tmp_path):
    _, table, text = birds.table("ablation")
    assert "birds (balanced)" in pd.read_csv(table) and len(pd.read_csv(table)) == 6
    assert "fitted on 145 images and cross-validated" in prose(text)
    even = Classification(tmp_path, dict.fromkeys("abc", 21))
    assert "balanced" not in prose(even.table("ablation")[2])


def test_evidence_of_several_sets_joins_into_one_table(tmp_path):
    sets = [
        Segmentation(tmp_path / name, "evidence", SKILLS | {"paper/round3": 0.6}, data=data)
        for name, data in (("a", {}), ("b", {"folder": "floods", "modality": "radar"}))
    ]
    tex, table, text = sets[1].table("evidence")
    own = pd.read_csv(table, index_col=0)
    assert own["Change"]["The paper's recipe"] < 0 < own["Change low"]["Ours"]
    assert "person +" in prose(text)
    tables.join_evidence([each.tree for each in sets], tmp_path / "all.tex")
    joined = pd.read_csv(tmp_path / "all.csv", index_col=0)
    assert joined["floods (radar)"][:5].tolist() == own["mIoU"].tolist()
    assert joined["floods (radar) low"]["Ours − RGB self-training"] == own["Change low"]["Ours"]
    assert "night (thermal)" in joined
    with pytest.raises(UserError, match="snakemake evidence"):
        tables.join_evidence([tmp_path], tmp_path / "all.tex")
    if shutil.which("pdflatex"):
        assert compiles([tex, tmp_path / "all.tex"], tmp_path)


@needs_latex
def test_wide_tables_fit_the_page(birds, tmp_path):
    files = [birds.table("ablation")[0]]
    for count in 13, 40:
        results = Segmentation(tmp_path / str(count), classes=[f"class {n}" for n in range(count)])
        files.append(results.table("segmentation", quote_papers=True)[0])
    assert compiles(files, tmp_path)
    assert "Overfull" not in (tmp_path / "page.log").read_text("latin-1")


def test_reporting_loads_no_network():
    steps = "gather", "tables", "metrics", "page", "segmentation_figures", "classification_figures"
    code = (
        f"from secondsight.reporting import {', '.join(steps)}; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", f"import sys; {code}"], check=True)


@needs_latex
def test_any_name_compiles(tmp_path):
    scores = [Column(name, [1.0] * len(NAMES)) for name in NAMES]
    table = Table(" ".join(NAMES), [Column("", NAMES, "text"), *scores], NAMES)
    (tmp_path / "table.tex").write_text(latex.render(table, "x", {"names": NAMES}), "utf-8")
    assert compiles([tmp_path / "table.tex"], tmp_path)


def test_latex_commands_stay_text():
    assert latex.escape(r"\input{x} 50%") == r"\textbackslash{}input\{x\} 50\%"


def test_formulas_stay_text_in_csv(tmp_path):
    write_csv(tmp_path / "a.csv", [["=1+1", "a,b", -1.5]])
    with (tmp_path / "a.csv").open() as file:
        assert list(csv.reader(file)) == [["'=1+1", "a,b", "-1.5"]]
