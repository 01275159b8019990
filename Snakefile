"""Both papers, from archives to tables. Settings are in params.yaml."""

import sys
from pathlib import Path

# In a checkout the package need not be installed: Snakemake and conda are enough.
sys.path.insert(0, str(Path(str(workflow.current_basedir), "src")))

from secondsight.workflow import plan


include: "workflow/rules/common.smk"
include: "workflow/rules/ingest.smk"
include: "workflow/rules/weights.smk"
include: "workflow/rules/splits.smk"
include: "workflow/rules/segmenters.smk"
include: "workflow/rules/classifiers.smk"
include: "workflow/rules/reporting.smk"


# The rules above have taken these in. A user's rules may give the same names other meanings.
workflow.wildcard_constraints.clear()


# A cluster's nodes may have no internet.
localrules:
    download,
    sample_raw_videos,
    fetch_weights,


rule all:
    default_target: True
    input:
        session.target(plan.everything),


rule models:
    input:
        session.target(plan.models),


rule segmentation:
    input:
        session.target(plan.paper, "segmentation"),


rule classification:
    input:
        session.target(plan.paper, "classification"),


rule studies:
    input:
        session.target(plan.reporting.study_tables),


rule evidence:
    input:
        session.target(plan.reporting.evidence),


rule fast:
    input:
        session.target(plan.segmenters.fast),


rule downloads:
    input:
        session.target(plan.downloads),


onstart:
    session.start()


onerror:
    session.finish()


onsuccess:
    session.succeeded()
