"""Receipts, forcing, failures and users' own rules, on three steps that need no torch."""

import os
import random
import shutil
import signal
import time

import pytest

MODEL = "results/demo/model.txt"


def text(project, name):
    return (project.path / name).read_text()


def test_the_console_shows_a_steps_words_and_leaves_the_rest_to_the_log(built_toy):
    assert text(built_toy, "copied.txt") == "score 9\n"
    assert "Shouting 3 times." in built_toy.output
    assert "jobid" not in built_toy.output and "SNAKEMAKE" not in built_toy.output
    (log,) = built_toy.path.glob(".snakemake/log/*.log")
    assert "rule shout:" in log.read_text()
    assert text(built_toy, "logs/demo/shout.tsv").startswith("s\t")


def test_a_dry_run_prints_a_command_that_does_the_job(toy):
    printed = toy.snakemake("-np", MODEL, "--config", "rounds=2")
    assert "its settings changed" in printed
    command = printed[printed.index("PYTHONPATH=") : printed.index("\nEND\n") + 4]
    assert "toy:shout" in command and "times: 2" in command
    toy.run("bash", "-c", command)
    assert text(toy, MODEL) == "A BA B"


def test_file_times_neither_cause_a_run_nor_hide_one(toy):
    shutil.rmtree(toy.path / ".snakemake")
    times = random.Random(0)
    for path in [*toy.path.glob("results/**/*.txt"), *toy.path.glob("logs/**/*.tsv")]:
        os.utime(path, (times.uniform(1e9, 1.5e9),) * 2)
    assert toy.planned() == {}
    assert toy.planned("-R", "read").keys() >= {"read", "shout", "count"}
    os.utime(toy.path / MODEL, (time.time() + 10**6,) * 2)
    assert toy.set(rounds=1).jobs() == {"shout", "count", "after"}
    assert (text(toy, "copied.txt"), text(toy, "doubled.txt")) == ("score 3\n", "6")


def test_a_users_rule_before_ours_passes_its_rerun_on(toy):
    (toy.path / "draft.txt").write_text("a b c")
    assert toy.jobs() == {"before", "read", "shout", "count", "after"}
    assert (text(toy, "copied.txt"), text(toy, "doubled.txt")) == ("score 15\n", "30")


def test_a_users_rule_reruns_when_its_params_or_code_change(toy):
    toy.edit("Snakefile", 'word="score"', 'word="length"')
    toy.edit("Snakefile", "2 * int", "3 * int")
    assert toy.jobs() == {"after"}
    assert (text(toy, "copied.txt"), text(toy, "doubled.txt")) == ("length 9\n", "27")


def test_the_jobs_after_one_that_gives_the_same_bytes_keep_their_results(toy):
    (toy.path / "draft.txt").write_text("a    b")
    assert toy.jobs("results/demo/score.txt") == {"before", "read"}


def test_a_step_rebuilt_alone_outdates_what_follows(toy):
    assert toy.set(rounds=1).jobs(MODEL) == {"shout"}
    (toy.path / "results/demo/score.txt").touch()
    assert "count" in toy.planned()


def test_forcing_recomputes_and_refreshes_caches(toy):
    assert text(toy, "shouted").startswith("False")
    assert toy.jobs("results/demo/score.txt", "-R", "shout") == {"shout", "count"}
    assert text(toy, "shouted").startswith("True")
    assert toy.jobs("-f", MODEL) == {"shout"}


def test_a_failed_rerun_keeps_the_old_model_and_ends_with_its_message(toy):
    (toy.path / "break").touch()
    output = toy.snakemake("--config", "rounds=1", succeeds=False)
    assert "Error: The toy is broken." in output[-200:]
    assert "logs/demo/shout.log" in output and "Traceback" not in output
    assert text(toy, MODEL) == "A B" * 3
    assert toy.planned(MODEL) == {}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_rerun_keeps_the_old_model(toy, how):
    (toy.path / "hang").touch()
    with toy.running("-f", MODEL) as process:
        toy.wait_for("results/demo/.partial-*")
        assert text(toy, MODEL) == "A B" * 3
        if how == signal.SIGKILL:
            assert "Another run is using results/demo" in toy.snakemake(succeeds=False)
        os.killpg(process.pid, how)
        process.wait(60)
    assert text(toy, MODEL) == "A B" * 3
    (toy.path / "hang").unlink()
    assert toy.set(rounds=1).jobs(MODEL) == {"shout"}
    assert not list(toy.path.glob("results/demo/.partial-*"))
