"""Scores to summaries, and those to tables, metrics, figures and the report."""


rule summarise_segmentation:
    input:
        scores=lambda w: segmenter_files("score.json", scored(networks_of(w))),
        curves=lambda w: segmenter_files("curve.csv", networks_of(w)),
        splits=segmenter_files("json", ["split"]),
        roles=rules.remove_duplicates.output.roles,
    output:
        summary=f"{TREE}/summaries/{{name}}.json",
    log:
        f"{LOGS}/summarise/{{name}}.log",
    wildcard_constraints:
        name="segmentation|segmentation_study",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=10,
    params:
        step="reporting.summary:of_segmentation",
        runs=networks_of,
        context=lambda w: context("segmentation", w.name),
    shell:
        RUN


rule summarise_classification:
    input:
        scores=lambda w: classifier_files("score.json", rows_of(w)),
        curves=lambda w: classifier_files("curve.csv", rows_of(w)),
    output:
        summary=f"{TREE}/summaries/{{name}}.json",
    log:
        f"{LOGS}/summarise/{{name}}.log",
    wildcard_constraints:
        name="ablation|classification_study",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=10,
    params:
        step="reporting.summary:of_classification",
        rows=rows_of,
        context=lambda w: context("classification", w.name),
    shell:
        RUN


rule table:
    input:
        summary=f"{TREE}/summaries/{{name}}.json",
    output:
        tex=f"{TREE}/tables/{{name}}.tex",
        csv=f"{TREE}/tables/{{name}}.csv",
    log:
        f"{LOGS}/table/{{name}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=10,
    params:
        step="reporting.tables:write",
        name=lambda w: w.name,
        options=settings.tables,
    shell:
        RUN


rule metrics:
    input:
        summaries=summaries(),
    output:
        metrics=f"{TREE}/metrics.json",
        rounds=f"{TREE}/plots/rounds.csv",
    log:
        f"{LOGS}/metrics.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=10,
    params:
        step="reporting.metrics:write",
    shell:
        RUN


rule segmentation_figures:
    input:
        unpack(example_inputs),
        summary=f"{TREE}/summaries/segmentation.json",
        stores=stores(experiment.parts),
        features=features(experiment.parts),
        roles=rules.remove_duplicates.output.roles,
        split=f"{SEED}/split.json".format(seed=FIRST),
    output:
        figures=figures("segmentation"),
    log:
        f"{LOGS}/segmentation_figures.log",
    conda:
        ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=3000,
        runtime=30,
        gpu=machine.gpu,
    params:
        step="reporting.segmentation_figures:draw",
        names=figure_names("segmentation"),
    shell:
        RUN


rule classification_figures:
    input:
        summary=f"{TREE}/summaries/ablation.json",
        prepared=f"{TREE}/prepared/classification/{{dataset}}.h5",
        rows=f"{TREE}/classification/{{dataset}}/seed{FIRST}/split.json",
        models=[f"{TREE}/models/classification/{{dataset}}/{row}.safetensors" for row in ROWS],
    output:
        figures=figures("classification/{dataset}"),
    log:
        f"{LOGS}/classification_figures/{{dataset}}.log",
    conda:
        ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=classifier_memory_mb(classifying, "ensemble"),
        runtime=30,
        gpu=machine.gpu,
    params:
        step="reporting.classification_figures:draw",
        dataset=lambda w: experiment.datasets[w.dataset].name,
        names=figure_names("classification"),
    shell:
        RUN


rule report:
    input:
        summaries=summaries(),
        figures=[file for file in all_figures() if file.endswith(".png")],
    output:
        page=f"{TREE}/report.html",
    log:
        f"{LOGS}/report.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=10,
    params:
        step="reporting.page:write",
        options=settings.tables,
        watch=[PACKAGE / "reporting" / "page.html"],
    shell:
        RUN
