"""The settings, and what all rules share.

A rule takes its files, and the call that it makes, from the step of the same name in
secondsight.workflow.plan. `snakemake -np` prints each call with its arguments.
"""

from secondsight.workflow.session import Session

session = Session(workflow, config)
run, machine, steps = session.run, session.machine, session.steps()
settings = run.settings

RUN = f"{session.runner} > {{log:q}} 2>&1 {{params.call}}"
ENVIRONMENT = "../envs/networks.yaml"
FILES_ENVIRONMENT = "../envs/files.yaml"
LOGS = f"logs/{settings.preset}"
# Features take all cores, and would wait for ever behind a stream of smaller jobs.
FIRST_IN_LINE = 1


wildcard_constraints:
    seed="[0-9]+",


def only(names):
    """A wildcard constraint that matches these names, or nothing if there are none."""
    return "|".join(names) or "(?!)"
