"""The settings, and the paths and limits that all rules share.

Every rule calls one function of the package, named by `params.step`. Its named inputs, outputs
and other params are that function's arguments; see secondsight.workflow.job.
"""

from secondsight.settings import params
from secondsight.data.sources import catalogue
from secondsight.runtime.errors import UserError
from secondsight.runtime.code import PACKAGE
from secondsight.workflow.experiment import ROWS
from secondsight.workflow.experiment import Experiment
from secondsight.workflow.machine import Machine
from secondsight.workflow.machine import classifier_memory_mb
from secondsight.workflow.planner import Planner
from secondsight.workflow.planner import stop

try:
    settings = params.load(Path("params.yaml"), config)
    experiment = Experiment(settings)
    experiment.check()
except UserError as error:
    stop(error)

machine = Machine(workflow, use_gpus=settings.device == "auto")
planner = Planner(workflow, machine, settings.preset, Path("params.yaml"))

RUN = planner.command
ENVIRONMENT = "../envs/secondsight.yaml"
TREE = f"results/{settings.preset}"
LOGS = f"logs/{settings.preset}"
GENERATED = f"data/raw/synthetic/{settings.preset}"
SEED = f"{TREE}/segmentation/seed{{seed}}"
FIRST = settings.seeds[0]

segmenting = settings.segmentation
classifying = settings.classification
frozen = segmenting.network.frozen
# Features take all cores, and would wait for ever behind a stream of smaller jobs.
FIRST_IN_LINE = 1
TRAINING_THREADS = machine.threads(large=not frozen)
TRAINING_MB = 3000 if frozen else 12000
TRAINING_MINUTES = 60 if frozen else 1440


wildcard_constraints:
    file="[^/]+",
    part="train|unlabelled|test",
    seed="[0-9]+",
    round="[1-9][0-9]*",
    arm="rgb|rgbd|depth|study-[0-9a-f]+",
    row="|".join([*ROWS, "study-[0-9a-f]+"]),
    dataset="[A-Za-z0-9_-]+",


def only(names):
    """A wildcard constraint that matches these names, or nothing if there are none."""
    return "|".join(names) or "(?!)"


include: "../inputs/download.smk"
include: "../inputs/segmentation.smk"
include: "../inputs/classification.smk"
include: "../inputs/reporting.smk"
include: "../messages.smk"
