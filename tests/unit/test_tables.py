import csv
import shutil

import pytest
from scipy import stats
from support.projects import compiles

from secondsight.io.csvfile import write_csv
from secondsight.reporting import latex
from secondsight.reporting.layout import Column, Table
from secondsight.reporting.statistics import Sample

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


def test_the_paired_interval_equals_scipys():
    ours, theirs = (70.1, 71.4, 69.9), (69.0, 70.9, 68.2)
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    assert (Sample(ours) - Sample(theirs)).interval == pytest.approx(tuple(expected))


def test_best_is_bold_and_second_italic():
    column = Column("mIoU", [Sample((1, 3)), Sample((4, 4)), Sample((0, 1)), "not scored"])
    text = latex.render(Table("", [Column("", list("abcd"), "text"), column]), "x", {})
    assert r"b & \textbf{4.00 $\pm$ 0.00}" in text
    assert r"a & \textit{2.00 $\pm$ 1.41}" in text
    assert "c & 0.50" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_any_name_compiles(tmp_path):
    scores = [Column(name, [Sample((1,))] * len(NAMES)) for name in NAMES]
    table = Table(" ".join(NAMES), [Column("", NAMES, "text"), *scores], NAMES)
    (tmp_path / "table.tex").write_text(latex.render(table, "x", {"names": NAMES}), "utf-8")
    assert compiles([tmp_path / "table.tex"], tmp_path)


def test_latex_commands_stay_text():
    assert latex.escape(r"\input{x} 50%") == r"\textbackslash{}input\{x\} 50\%"


def test_formulas_stay_text_in_csv(tmp_path):
    write_csv(tmp_path / "a.csv", [["=1+1", "a,b", -1.5]])
    with (tmp_path / "a.csv").open() as file:
        assert list(csv.reader(file)) == [["'=1+1", "a,b", "-1.5"]]
