"""Pretrained weights. The step is in secondsight.workflow.plan.weights."""


rule fetch_weights:
    """Download a backbone's weights unless they are at hand, and record which they are."""
    input:
        steps.fetch_weights.input,
    output:
        **steps.fetch_weights.output,
    log:
        f"{LOGS}/fetch_weights/{{backbone}}.log",
    benchmark:
        f"{LOGS}/fetch_weights/{{backbone}}.tsv"
    conda:
        ENVIRONMENT
    priority: FIRST_IN_LINE
    resources:
        mem_mb=1000,
        runtime=60,
    params:
        call=steps.fetch_weights.call,
    shell:
        RUN
