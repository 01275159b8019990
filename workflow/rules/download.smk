"""Archives: downloaded and checked, or generated in the same formats for the demo."""


rule download:
    output:
        verified="data/raw/{file}.verified",
    log:
        f"{LOGS}/download/{{file}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=720,
    params:
        step="data.sources.download:download",
        checksum=lambda w: experiment.checksum(w.file),
        hints=lambda w: {"archive": f"data/raw/{w.file}", "sources": experiment.sources(w.file)},
    shell:
        RUN


rule generate:
    output:
        manifest=f"{GENERATED}/mirror/checksums.json",
        archives=[f"{GENERATED}/mirror/{file}" for file in catalogue.SYNTHETIC],
    log:
        f"{LOGS}/generate.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=30,
    params:
        step="data.sources.synthetic.archives:generate",
        names=catalogue.SYNTHETIC,
        amounts=settings.synthetic,
    shell:
        RUN


use rule download as download_generated with:
    input:
        manifest=rules.generate.output.manifest,
    output:
        verified=f"{GENERATED}/{{file}}.verified",
    log:
        f"{LOGS}/download_generated/{{file}}.log",
    params:
        step="data.sources.download:download",
        checksum=None,
        hints=lambda w: {"archive": f"{GENERATED}/{w.file}", "sources": [f"{GENERATED}/mirror"]},
