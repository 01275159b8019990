"""Frozen maps, and the five rows of the ablation (Akodad et al.)."""


rule ingest_class_archive:
    input:
        unpack(lambda w: class_downloads(w.dataset)),
    output:
        prepared=f"{TREE}/prepared/classification/{{dataset}}.h5",
    log:
        f"{LOGS}/ingest_class_archive/{{dataset}}.log",
    wildcard_constraints:
        dataset=only(name for name, each in experiment.datasets.items() if not each.folder),
    conda:
        ENVIRONMENT
    priority: FIRST_IN_LINE
    threads: machine.threads(large=False)
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        step="data.sources.class_folders:ingest_archive",
        layout=lambda w: class_archive(w.dataset),
        official_split=lambda w: experiment.datasets[w.dataset].official_split,
        size=classifying.size,
    shell:
        RUN


rule ingest_class_folder:
    output:
        prepared=f"{TREE}/prepared/classification/{{dataset}}.h5",
    log:
        f"{LOGS}/ingest_class_folder/{{dataset}}.log",
    wildcard_constraints:
        dataset=only(name for name, each in experiment.datasets.items() if each.folder),
    conda:
        ENVIRONMENT
    priority: FIRST_IN_LINE
    threads: machine.threads(large=False)
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        step="data.sources.class_folders:ingest_folder",
        size=classifying.size,
        watch=lambda w: [experiment.datasets[w.dataset].folder],
        hints=lambda w: {"folder": experiment.datasets[w.dataset].folder},
    shell:
        RUN


rule split_classes:
    input:
        prepared=f"{TREE}/prepared/classification/{{dataset}}.h5",
    output:
        rows=f"{TREE}/classification/{{dataset}}/seed{{seed}}/split.json",
    log:
        f"{LOGS}/split_classes/{{dataset}}/seed{{seed}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=10,
    params:
        step="classification.split:split",
        train_fraction=lambda w: experiment.train_fraction(w.dataset),
        validation=settings.validation,
        seed=lambda w: int(w.seed),
    shell:
        RUN


rule classification_features:
    input:
        prepared=f"{TREE}/prepared/classification/{{dataset}}.h5",
    output:
        index=f"{TREE}/features/classification/{{dataset}}.json",
    log:
        f"{LOGS}/classification_features/{{dataset}}.log",
    conda:
        ENVIRONMENT
    priority: FIRST_IN_LINE
    threads: machine.threads(large=True)
    resources:
        mem_mb=3000,
        runtime=240,
        gpu=machine.gpu,
    params:
        step="training.cache:extract",
        recipe=experiment.classification_features(),
    shell:
        RUN


rule train_classifier:
    """Any seed or study row: scored, and its weights dropped."""
    input:
        prepared=f"{TREE}/prepared/classification/{{dataset}}.h5",
        features=rules.classification_features.output.index,
        rows=rules.split_classes.output.rows,
    output:
        score=f"{TREE}/classification/{{dataset}}/seed{{seed}}/{{row}}.score.json",
        curve=f"{TREE}/classification/{{dataset}}/seed{{seed}}/{{row}}.curve.csv",
    log:
        f"{LOGS}/train_classifier/{{dataset}}/seed{{seed}}/{{row}}.log",
    conda:
        ENVIRONMENT
    threads: lambda w: machine.threads(large=classifier_memory(w) > 4000)
    resources:
        mem_mb=classifier_memory,
        runtime=720,
        gpu=machine.gpu,
    params:
        step="classification.train:train",
        row=lambda w: kind_of(w.row),
        head=lambda w: experiment.classification(w.row).head,
        members=members,
        training=lambda w: experiment.classification(w.row).training,
        learning_rate=learning_rate,
        seed=lambda w: int(w.get("seed", FIRST)),
    shell:
        RUN


use rule train_classifier as train_and_keep_classifier with:
    input:
        prepared=f"{TREE}/prepared/classification/{{dataset}}.h5",
        features=rules.classification_features.output.index,
        rows=f"{TREE}/classification/{{dataset}}/seed{FIRST}/split.json",
    output:
        score=f"{TREE}/classification/{{dataset}}/seed{FIRST}/{{row}}.score.json",
        curve=f"{TREE}/classification/{{dataset}}/seed{FIRST}/{{row}}.curve.csv",
        model=f"{TREE}/models/classification/{{dataset}}/{{row}}.safetensors",
    log:
        f"{LOGS}/train_classifier/{{dataset}}/seed{FIRST}/{{row}}.log",
    wildcard_constraints:
        row=only(ROWS),


ruleorder: train_and_keep_classifier > train_classifier
