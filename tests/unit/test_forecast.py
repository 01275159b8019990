import pytest

from secondsight.workflow.forecast import Forecast


def test_nothing_is_promised_before_anything_is_known(tmp_path):
    assert Forecast({"train": 2}, [], tmp_path).in_words([("train", 5, 0)]) is None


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


def test_an_estimate_from_the_first_quick_jobs_is_called_a_lower_bound(tmp_path):
    forecast = Forecast({"read": 1, "extract": 1, "train": 2}, [], tmp_path)
    forecast.started -= 100
    forecast.finished("read", 100)
    assert forecast.in_words([]) == "at least 5 min"
    forecast.started -= 3600
    forecast.finished("train", 3600)
    assert forecast.in_words([]) == "about 1.5 h"
