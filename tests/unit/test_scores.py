import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from secondsight.scoring.intervals import estimate, estimate_by_class
from secondsight.scoring.metrics import mean_iou
from secondsight.scoring.records import Record
from secondsight.scoring.tidy import read_scores, write_scores


def marked(right, images=None, groups=None, seed=0, **facts):
    """A classifier's table, from whether each answer was right."""
    images = [str(each) for each in (range(len(right)) if images is None else images)]
    truth, groups = np.zeros(len(right), int), images if groups is None else groups
    return Record.of_labels("ab", images, groups, truth, ~np.array(right), **facts).table(seed)


def accuracy(*tables):
    return estimate(pd.concat(tables), "accuracy")


def test_one_pixel_of_a_class_that_the_truth_lacks_costs_one_pixel():
    clean = np.array([[900, 100, 0], [100, 900, 0], [0, 0, 0]])
    stray = np.array([[899, 100, 1], [100, 900, 0], [0, 0, 0]])
    assert mean_iou(clean) == pytest.approx(100 * 900 / 1100)
    assert mean_iou(stray) == pytest.approx(50 * (899 + 900) / 1100)


@pytest.mark.filterwarnings("ignore:y_pred contains classes", "ignore:A single label")
@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 5), st.integers(2, 6))
def test_scores_equal_scikit_learns(seed, shown, frames):
    random = np.random.default_rng(seed)
    truth, predicted = (random.integers(0, top, (frames, 4, 5)) for top in (shown, 5))
    truth[:, 0] = 255
    results = [(str(at), None, truth[at], predicted[at]) for at in range(frames)]
    table = Record.of_masks("abcde", results).table()
    pairs, present = (truth[:, 1:].ravel(), predicted[:, 1:].ravel()), np.unique(truth[:, 1:])
    ious = 100 * metrics.jaccard_score(*pairs, labels=present, average=None)
    by_class = np.array([each.mean for each in estimate_by_class(table, "iou").values()])
    assert by_class[present] == pytest.approx(ious)
    assert np.isnan(np.delete(by_class, present)).all()
    assert estimate(table, "miou").mean == pytest.approx(ious.mean())
    assert estimate(table, "accuracy").mean == pytest.approx(100 * metrics.accuracy_score(*pairs))
    balanced = 100 * metrics.balanced_accuracy_score(*pairs)
    assert estimate(table, "balanced_accuracy").mean == pytest.approx(balanced)


def test_a_record_and_its_table_come_back_as_they_were_written(tmp_path):
    classes, images = ["NA", "007", "=1+1", "caf\udce9"], ["1", "nan", "-a", 'b,"\n']
    record = Record.of_labels(classes, images, [None] * 4, range(4), [0, 1, 2, 0], trained_on=9)
    record.save(tmp_path / "a.score.json")
    loaded = Record.load(tmp_path / "a.score.json")
    assert (loaded.classes, loaded.groups, loaded.facts) == (classes, images, {"trained_on": 9})
    assert loaded.confusion[3].tolist() == [1, 0, 0, 0]
    write_scores(tmp_path / "scores.csv", [loaded.table(7).assign(run="-")])
    table = read_scores(tmp_path / "scores.csv")
    assert table["class"].tolist() == ["NA", "007", "=1+1", "café"]
    assert table["image"].tolist() == images
    assert "'=1+1" in (tmp_path / "scores.csv").read_text("utf-8")
    assert estimate(table, "accuracy").values.to_dict() == {7: 75}


def test_one_seed_gets_a_paired_interval():
    random = np.random.default_rng(0)
    theirs = random.random(2000) < 0.6
    ours = theirs | (random.random(2000) < 0.06)
    first, second = accuracy(marked(ours)), accuracy(marked(theirs))
    expected = stats.ttest_rel(100 * ours, 100 * theirs).confidence_interval()
    assert (first - second).interval == pytest.approx(tuple(expected), abs=0.01)
    assert first.beats(second) and first.interval[0] < second.interval[1]


def test_copies_in_a_group_do_not_narrow_an_interval():
    right = np.arange(40) < 30
    copied = marked(np.repeat(right, 10), groups=np.repeat(np.arange(40), 10))
    assert accuracy(copied).interval == pytest.approx(accuracy(marked(right)).interval)
    assert accuracy(marked(right, groups=[0] * 40)).interval is None


def test_a_perfect_score_on_few_images_is_not_certain():
    perfect, nearly = accuracy(marked([True] * 60)), accuracy(marked(np.arange(60) >= 4))
    exact = stats.binomtest(60, 60).proportion_ci()
    assert perfect.interval == pytest.approx((100 * exact.low, 100))
    assert not perfect.beats(nearly)  # the exact test gives p = 0.125


def test_resplits_of_one_set_get_nadeau_and_bengios_correction():
    gains, size = (14, 20, 26), 400

    def run(extra, step):
        return accuracy(
            *(
                marked(
                    np.arange(size) < 300 + more,
                    np.arange(size) + step * seed,
                    None,
                    seed,
                    trained_on=1600,
                )
                for seed, more in enumerate(extra)
            )
        )

    low, high = (run(gains, 350) - run([0] * 3, 350)).interval
    margin = stats.t.ppf(0.975, 2) * 1.5 * (1 / 3 + 400 / 1600) ** 0.5
    assert (low, high) == pytest.approx((5 - margin, 5 + margin))
    assert low < stats.ttest_1samp(np.divide(gains, 4), 0).confidence_interval().low


def test_seeds_that_agree_on_one_small_test_set_do_not_make_it_certain():
    def run(right):
        return accuracy(*(marked(np.arange(30) < right, seed=seed) for seed in range(3)))

    assert (run(27) - run(25)).deviation == 0
    assert not run(27).beats(run(25))


def test_seeds_that_disagree_widen_an_interval():
    def width(*rights):
        tables = (marked(np.arange(900) < right, seed=at) for at, right in enumerate(rights))
        return np.ptp(accuracy(*tables).interval)

    assert width(500, 600, 700) > 4 * width(600, 600, 600)
