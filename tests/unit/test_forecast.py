import pytest

from secondsight.workflow.forecast import Forecast, in_words


def test_nothing_is_promised_before_anything_is_known(tmp_path):
    assert Forecast({"train": 2}, [], tmp_path).left([("train", 5, 0)]) is None


def test_a_running_jobs_pace_counts_for_the_rest_of_its_rule(tmp_path):
    forecast = Forecast({"train": 3}, [], tmp_path)
    forecast.started -= 10
    assert forecast.left([("train", 10, 0.25)]) == pytest.approx(30 + 2 * 40)


def test_earlier_runs_and_jobs_side_by_side_count(tmp_path):
    (tmp_path / "score").mkdir()
    (tmp_path / "score/seed0.tsv").write_text("s\th:m:s\n6.0\t0:00:06\n")
    forecast = Forecast({"train": 4, "score": 5}, [], tmp_path)
    forecast.started -= 100
    forecast.finished("train", 100)
    forecast.finished("train", 100)
    assert forecast.left([]) == pytest.approx((2 * 100 + 5 * 6) / 2, rel=0.01)


def test_the_time_in_words():
    assert [in_words(s) for s in (20, 200, 9000)] == [
        "under a minute",
        "about 3 min",
        "about 2.5 h",
    ]
