"""Summaries, tables, figures and the page. The steps are in secondsight.workflow.plan.reporting."""


rule summarise_segmentation:
    """Gather the segmenters' scores."""
    input:
        steps.summarise_segmentation.input,
    output:
        **steps.summarise_segmentation.output,
    log:
        f"{LOGS}/summarise/{{name}}.log",
    benchmark:
        f"{LOGS}/summarise/{{name}}.tsv"
    wildcard_constraints:
        name="segmentation|segmentation_study|evidence",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        call=steps.summarise_segmentation.call,
    shell:
        RUN


rule summarise_classification:
    """Gather the classifiers' scores."""
    input:
        steps.summarise_classification.input,
    output:
        **steps.summarise_classification.output,
    log:
        f"{LOGS}/summarise/{{name}}.log",
    benchmark:
        f"{LOGS}/summarise/{{name}}.tsv"
    wildcard_constraints:
        name="ablation|classification_study",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        call=steps.summarise_classification.call,
    shell:
        RUN


rule table:
    """Write one table, as LaTeX, CSV and text."""
    input:
        steps.table.input,
    output:
        **steps.table.output,
    log:
        f"{LOGS}/table/{{name}}.log",
    benchmark:
        f"{LOGS}/table/{{name}}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        call=steps.table.call,
    shell:
        RUN


rule metrics:
    """Write the figures that DVC compares."""
    input:
        steps.metrics.input,
    output:
        **steps.metrics.output,
    log:
        f"{LOGS}/metrics.log",
    benchmark:
        f"{LOGS}/metrics.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        call=steps.metrics.call,
    shell:
        RUN


rule segmentation_figures:
    """Draw the segmenters' figures."""
    input:
        steps.segmentation_figures.input,
    output:
        **steps.segmentation_figures.output,
    log:
        f"{LOGS}/segmentation_figures.log",
    benchmark:
        f"{LOGS}/segmentation_figures.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        call=steps.segmentation_figures.call,
    shell:
        RUN


rule classification_figures:
    """Draw one data set's figures."""
    input:
        steps.classification_figures.input,
    output:
        **steps.classification_figures.output,
    log:
        f"{LOGS}/classification_figures/{{dataset}}.log",
    benchmark:
        f"{LOGS}/classification_figures/{{dataset}}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        call=steps.classification_figures.call,
    shell:
        RUN


rule report:
    """Put the tables and figures on one page."""
    input:
        steps.report.input,
    output:
        **steps.report.output,
    log:
        f"{LOGS}/report.log",
    benchmark:
        f"{LOGS}/report.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        call=steps.report.call,
    shell:
        RUN
