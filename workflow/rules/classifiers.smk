"""The rows of the ablation. The steps are in secondsight.workflow.plan.classifiers."""

from secondsight.workflow.plan import classifiers
from secondsight.workflow.plan import ingest

SOLVED_SETS = list(ingest.datasets(run)) if classifiers.is_solved(run) else []
SOLVED_STUDIES = [row for row in classifiers.variants(run) if classifiers.is_solved(run, row)]
TRAINED_ROWS = [] if SOLVED_SETS else list(classifiers.ROWS)
TRAINED_STUDIES = [row for row in classifiers.variants(run) if row not in SOLVED_STUDIES]


ruleorder: solve_and_keep_ablation > solve_ablation
ruleorder: solve_and_keep_self_trained > solve_row
ruleorder: train_and_keep_classifier > train_classifier


rule classification_features:
    """Cache the frozen backbone's features of one data set."""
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


rule other_classification_features:
    """Cache them for unlabelled images, or by a study's recipe."""
    input:
        steps.other_classification_features.input,
    output:
        **steps.other_classification_features.output,
    log:
        f"{LOGS}/classification_features/{{dataset}}/{{kind}}.log",
    benchmark:
        f"{LOGS}/classification_features/{{dataset}}/{{kind}}.tsv"
    conda:
        ENVIRONMENT
    priority: FIRST_IN_LINE
    threads: machine.threads(large=True)
    resources:
        mem_mb=3000,
        runtime=240,
        gpu=machine.gpu,
    params:
        call=steps.other_classification_features.call,
    shell:
        RUN


# Solving needs no GPU, but the cache names features by the precision of the device that made them.
rule solve_ablation:
    """Solve and score the five rows in closed form."""
    input:
        steps.solve_ablation.input,
    output:
        **steps.solve_ablation.output,
    log:
        f"{LOGS}/solve_ablation/{{dataset}}/seed{{seed}}.log",
    benchmark:
        f"{LOGS}/solve_ablation/{{dataset}}/seed{{seed}}.tsv"
    wildcard_constraints:
        dataset=only(SOLVED_SETS),
    conda:
        ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=machine.gpu,
    params:
        call=steps.solve_ablation.call,
    shell:
        RUN


rule solve_and_keep_ablation:
    """The same for the first seed, whose models are kept."""
    input:
        steps.solve_and_keep_ablation.input,
    output:
        **steps.solve_and_keep_ablation.output,
    log:
        f"{LOGS}/solve_ablation/{{dataset}}/seed{run.first_seed}.log",
    benchmark:
        f"{LOGS}/solve_ablation/{{dataset}}/seed{run.first_seed}.tsv"
    wildcard_constraints:
        dataset=only(SOLVED_SETS),
    conda:
        ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=machine.gpu,
    params:
        call=steps.solve_and_keep_ablation.call,
    shell:
        RUN


rule solve_row:
    """Solve and score the self-trained row, or a study's."""
    input:
        steps.solve_row.input,
    output:
        **steps.solve_row.output,
    log:
        f"{LOGS}/solve_row/{{dataset}}/seed{{seed}}/{{row}}.log",
    benchmark:
        f"{LOGS}/solve_row/{{dataset}}/seed{{seed}}/{{row}}.tsv"
    wildcard_constraints:
        row=only(["self_trained", *SOLVED_STUDIES]),
    conda:
        ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=machine.gpu,
    params:
        call=steps.solve_row.call,
    shell:
        RUN


rule solve_and_keep_self_trained:
    """Self-train for the first seed, and keep the model."""
    input:
        steps.solve_and_keep_self_trained.input,
    output:
        **steps.solve_and_keep_self_trained.output,
    log:
        f"{LOGS}/solve_row/{{dataset}}/seed{run.first_seed}/self_trained.log",
    benchmark:
        f"{LOGS}/solve_row/{{dataset}}/seed{run.first_seed}/self_trained.tsv"
    wildcard_constraints:
        dataset=only(SOLVED_SETS),
    conda:
        ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=machine.gpu,
    params:
        call=steps.solve_and_keep_self_trained.call,
    shell:
        RUN


rule solve_final:
    """Fit the model to use on all images, and cross-validate it."""
    input:
        steps.solve_final.input,
    output:
        **steps.solve_final.output,
    log:
        f"{LOGS}/solve_final/{{dataset}}.log",
    benchmark:
        f"{LOGS}/solve_final/{{dataset}}.tsv"
    wildcard_constraints:
        dataset=only(SOLVED_SETS),
    conda:
        ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=machine.gpu,
    params:
        call=steps.solve_final.call,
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
    wildcard_constraints:
        row=only(TRAINED_ROWS + TRAINED_STUDIES),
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
        row=only(TRAINED_ROWS),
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


rule explain_classifiers:
    """Grad-CAM of a few scored images, for each row's model."""
    input:
        steps.explain_classifiers.input,
    output:
        **steps.explain_classifiers.output,
    log:
        f"{LOGS}/explain_classifiers/{{dataset}}.log",
    benchmark:
        f"{LOGS}/explain_classifiers/{{dataset}}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=classifiers.memory_mb(run, "ensemble"),
        runtime=30,
        gpu=machine.gpu,
    params:
        call=steps.explain_classifiers.call,
    shell:
        RUN
