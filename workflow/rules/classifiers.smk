"""The rows of the ablation. The steps are in secondsight.workflow.plan.classifiers."""

from secondsight.workflow.plan import classifiers


wildcard_constraints:
    row="|".join([*classifiers.ROWS, "study-[0-9a-f]+"]),


ruleorder: train_and_keep_classifier > train_classifier


rule classification_features:
    """Cache the frozen backbone's maps of one data set."""
    input:
        steps.classification_features.input,
    output:
        **steps.classification_features.output,
    log:
        f"{LOGS}/classification_features/{{dataset}}.log",
    benchmark:
        f"{LOGS}/classification_features/{{dataset}}.tsv"
    conda:
        ENVIRONMENT
    priority: FIRST_IN_LINE
    threads: machine.threads(large=True)
    resources:
        mem_mb=3000,
        runtime=240,
        gpu=machine.gpu,
    params:
        call=steps.classification_features.call,
    shell:
        RUN


rule train_classifier:
    """Train and score any seed or study row, and drop its weights."""
    input:
        steps.train_classifier.input,
    output:
        **steps.train_classifier.output,
    log:
        f"{LOGS}/train_classifier/{{dataset}}/seed{{seed}}/{{row}}.log",
    benchmark:
        f"{LOGS}/train_classifier/{{dataset}}/seed{{seed}}/{{row}}.tsv"
    conda:
        ENVIRONMENT
    threads: lambda w: machine.threads(large=classifiers.memory_mb(run, w.row) > 4000)
    resources:
        mem_mb=lambda w: classifiers.memory_mb(run, w.row),
        runtime=720,
        gpu=machine.gpu,
    params:
        call=steps.train_classifier.call,
    shell:
        RUN


rule train_and_keep_classifier:
    """Train and score a row of the first seed, and keep it as a model."""
    input:
        steps.train_and_keep_classifier.input,
    output:
        **steps.train_and_keep_classifier.output,
    log:
        f"{LOGS}/train_classifier/{{dataset}}/seed{run.first_seed}/{{row}}.log",
    benchmark:
        f"{LOGS}/train_classifier/{{dataset}}/seed{run.first_seed}/{{row}}.tsv"
    wildcard_constraints:
        row=only(classifiers.ROWS),
    conda:
        ENVIRONMENT
    threads: lambda w: machine.threads(large=classifiers.memory_mb(run, w.row) > 4000)
    resources:
        mem_mb=lambda w: classifiers.memory_mb(run, w.row),
        runtime=720,
        gpu=machine.gpu,
    params:
        call=steps.train_and_keep_classifier.call,
    shell:
        RUN
