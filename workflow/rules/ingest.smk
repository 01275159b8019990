"""From archives or a user's folders to stores. The steps are in secondsight.workflow.plan.ingest."""

from secondsight.workflow.plan import ingest

own_frames = settings.segmentation.data.folder


wildcard_constraints:
    file="[^/]+",
    part="train|unlabelled|test",
    dataset="[A-Za-z0-9_-]+",


rule download:
    """Fetch an archive, and check its checksum."""
    input:
        steps.download.input,
    output:
        **steps.download.output,
    log:
        f"{LOGS}/download/{{file}}.log",
    benchmark:
        f"{LOGS}/download/{{file}}.tsv"
    conda:
        FILES_ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=720,
    params:
        call=steps.download.call,
    shell:
        RUN


rule generate:
    """Make the demo's archives, in the formats of the real ones."""
    input:
        steps.generate.input,
    output:
        **steps.generate.output,
    log:
        f"{LOGS}/generate.log",
    benchmark:
        f"{LOGS}/generate.tsv"
    conda:
        FILES_ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=30,
    params:
        call=steps.generate.call,
    shell:
        RUN


rule download_generated:
    """Take a generated archive as if from a mirror."""
    input:
        steps.download_generated.input,
    output:
        **steps.download_generated.output,
    log:
        f"{LOGS}/download_generated/{{file}}.log",
    benchmark:
        f"{LOGS}/download_generated/{{file}}.tsv"
    conda:
        FILES_ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=10,
    params:
        call=steps.download_generated.call,
    shell:
        RUN


rule ingest_nyu:
    """Read NYU's labelled frames."""
    input:
        steps.ingest_nyu.input,
    output:
        **steps.ingest_nyu.output,
    log:
        f"{LOGS}/ingest_nyu/{{part}}.log",
    benchmark:
        f"{LOGS}/ingest_nyu/{{part}}.tsv"
    wildcard_constraints:
        part=only([] if own_frames else ["train", "test"]),
    conda:
        FILES_ENVIRONMENT
    priority: FIRST_IN_LINE
    resources:
        mem_mb=1000,
        runtime=60,
    params:
        call=steps.ingest_nyu.call,
    shell:
        RUN


rule sample_raw_videos:
    """Fetch the chosen frames of NYU's raw videos."""
    input:
        steps.sample_raw_videos.input,
    output:
        **steps.sample_raw_videos.output,
    log:
        f"{LOGS}/sample_raw_videos.log",
    benchmark:
        f"{LOGS}/sample_raw_videos.tsv"
    conda:
        FILES_ENVIRONMENT
    resources:
        mem_mb=3000,
        runtime=720,
    params:
        call=steps.sample_raw_videos.call,
    shell:
        RUN


rule project_raw_depth:
    """Register the raw frames' depth to their colour."""
    input:
        steps.project_raw_depth.input,
    output:
        **steps.project_raw_depth.output,
    log:
        f"{LOGS}/project_raw_depth/{{part}}.log",
    benchmark:
        f"{LOGS}/project_raw_depth/{{part}}.tsv"
    wildcard_constraints:
        part=only([] if own_frames else ["unlabelled"]),
    conda:
        FILES_ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        call=steps.project_raw_depth.call,
    shell:
        RUN


rule ingest_segmentation_folder:
    """Read one part of a user's frames."""
    input:
        steps.ingest_segmentation_folder.input,
    output:
        **steps.ingest_segmentation_folder.output,
    log:
        f"{LOGS}/ingest_segmentation_folder/{{part}}.log",
    benchmark:
        f"{LOGS}/ingest_segmentation_folder/{{part}}.tsv"
    wildcard_constraints:
        part=only(ingest.parts(run) if own_frames else []),
    conda:
        FILES_ENVIRONMENT
    priority: FIRST_IN_LINE
    threads: machine.threads(large=False)
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        call=steps.ingest_segmentation_folder.call,
    shell:
        RUN


rule ingest_class_archive:
    """Read a public classification data set."""
    input:
        steps.ingest_class_archive.input,
    output:
        **steps.ingest_class_archive.output,
    log:
        f"{LOGS}/ingest_class_archive/{{dataset}}.log",
    benchmark:
        f"{LOGS}/ingest_class_archive/{{dataset}}.tsv"
    wildcard_constraints:
        dataset=only(name for name, each in ingest.datasets(run).items() if not each.folder),
    conda:
        FILES_ENVIRONMENT
    priority: FIRST_IN_LINE
    threads: machine.threads(large=False)
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        call=steps.ingest_class_archive.call,
    shell:
        RUN


rule ingest_class_folder:
    """Read a user's class folders."""
    input:
        steps.ingest_class_folder.input,
    output:
        **steps.ingest_class_folder.output,
    log:
        f"{LOGS}/ingest_class_folder/{{dataset}}.log",
    benchmark:
        f"{LOGS}/ingest_class_folder/{{dataset}}.tsv"
    wildcard_constraints:
        dataset=only(name for name, each in ingest.datasets(run).items() if each.folder),
    conda:
        FILES_ENVIRONMENT
    priority: FIRST_IN_LINE
    threads: machine.threads(large=False)
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        call=steps.ingest_class_folder.call,
    shell:
        RUN


rule ingest_class_pool:
    """Read a classifier's unlabelled images."""
    input:
        steps.ingest_class_pool.input,
    output:
        **steps.ingest_class_pool.output,
    log:
        f"{LOGS}/ingest_class_pool/{{dataset}}.log",
    benchmark:
        f"{LOGS}/ingest_class_pool/{{dataset}}.tsv"
    wildcard_constraints:
        dataset=only(name for name, each in ingest.datasets(run).items() if each.unlabelled),
    conda:
        FILES_ENVIRONMENT
    priority: FIRST_IN_LINE
    threads: machine.threads(large=False)
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        call=steps.ingest_class_pool.call,
    shell:
        RUN
