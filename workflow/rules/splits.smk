"""Roles, copies and splits. The steps are in secondsight.workflow.plan.splits."""


rule remove_duplicates:
    """Give each frame its role, and remove copies of the scored ones."""
    input:
        steps.remove_duplicates.input,
    output:
        **steps.remove_duplicates.output,
    log:
        f"{LOGS}/remove_duplicates.log",
    benchmark:
        f"{LOGS}/remove_duplicates.tsv"
    conda:
        ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        call=steps.remove_duplicates.call,
    shell:
        RUN


rule draw_labelled:
    """Choose the frames whose labels a seed may use."""
    input:
        steps.draw_labelled.input,
    output:
        **steps.draw_labelled.output,
    log:
        f"{LOGS}/draw_labelled/seed{{seed}}.log",
    benchmark:
        f"{LOGS}/draw_labelled/seed{{seed}}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=10,
    params:
        call=steps.draw_labelled.call,
    shell:
        RUN


rule group_duplicates:
    """Find the images of a data set that must stay on one side of a split."""
    input:
        steps.group_duplicates.input,
    output:
        **steps.group_duplicates.output,
    log:
        f"{LOGS}/group_duplicates/{{dataset}}.log",
    benchmark:
        f"{LOGS}/group_duplicates/{{dataset}}.tsv"
    conda:
        ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=2500,
        runtime=60,
    params:
        call=steps.group_duplicates.call,
    shell:
        RUN


rule split_classes:
    """Choose a seed's training and scored images."""
    input:
        steps.split_classes.input,
    output:
        **steps.split_classes.output,
    log:
        f"{LOGS}/split_classes/{{dataset}}/seed{{seed}}.log",
    benchmark:
        f"{LOGS}/split_classes/{{dataset}}/seed{{seed}}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=10,
    params:
        call=steps.split_classes.call,
    shell:
        RUN
