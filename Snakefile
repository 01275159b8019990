"""Both papers, from archives to tables. Settings are in params.yaml."""

import sys
from pathlib import Path

# In a checkout the package need not be installed: Snakemake and conda are enough.
sys.path.insert(0, str(Path(str(workflow.current_basedir), "src")))


include: "workflow/rules/common.smk"
include: "workflow/rules/download.smk"
include: "workflow/rules/segmentation_data.smk"
include: "workflow/rules/segmentation.smk"
include: "workflow/rules/classification.smk"
include: "workflow/rules/reporting.smk"


rule all:
    default_target: True
    input:
        [products_of(task) for task in settings.tasks],
        f"{TREE}/metrics.json",
        f"{TREE}/report.html",


rule segmentation:
    input:
        lambda _: products_of("segmentation"),


rule classification:
    input:
        lambda _: products_of("classification"),


rule studies:
    input:
        lambda _: study_tables(),


rule downloads:
    input:
        lambda _: downloads(),


onstart:
    planner.start()
    warn_if_slow()


onerror:
    planner.failed()


onsuccess:
    planner.succeeded()
    say_where()
