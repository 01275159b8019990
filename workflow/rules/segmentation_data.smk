"""From NYU's archives or a user's folder to stores, roles, splits and features."""


rule ingest_nyu:
    input:
        labelled=nyu(catalogue.NYU_LABELLED),
        splits=nyu("splits.mat"),
        to_40=nyu("classMapping40.mat"),
        to_13=nyu("class13Mapping.mat"),
    output:
        prepared=f"{TREE}/prepared/segmentation/{{part}}.h5",
    log:
        f"{LOGS}/ingest_nyu/{{part}}.log",
    wildcard_constraints:
        part=only([] if segmenting.data.folder else ["train", "test"]),
    conda:
        ENVIRONMENT
    priority: FIRST_IN_LINE
    resources:
        mem_mb=1000,
        runtime=60,
    params:
        step="data.sources.nyu:ingest",
        part=lambda w: w.part,
        classes=segmenting.data.classes,
        size=segmenting.size,
    shell:
        RUN


rule sample_raw_videos:
    input:
        labelled=nyu(catalogue.NYU_LABELLED),
        splits=nyu("splits.mat"),
    output:
        frames=f"{TREE}/prepared/segmentation/raw_frames.zip",
    log:
        f"{LOGS}/sample_raw_videos.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=3000,
        runtime=720,
    params:
        step="data.sources.nyu_raw:fetch",
        raw=segmenting.data.raw,
        watch=[f"{GENERATED}/mirror/checksums.json"] if segmenting.data.synthetic else [],
        sources=raw_sources(),
    shell:
        RUN


rule project_raw_depth:
    input:
        frames=rules.sample_raw_videos.output.frames,
    output:
        prepared=f"{TREE}/prepared/segmentation/{{part}}.h5",
    log:
        f"{LOGS}/project_raw_depth/{{part}}.log",
    wildcard_constraints:
        part=only([] if segmenting.data.folder else ["unlabelled"]),
    conda:
        ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        step="data.sources.nyu_raw:ingest",
        size=segmenting.size,
    shell:
        RUN


rule ingest_segmentation_folder:
    output:
        prepared=f"{TREE}/prepared/segmentation/{{part}}.h5",
    log:
        f"{LOGS}/ingest_segmentation_folder/{{part}}.log",
    wildcard_constraints:
        part=only(experiment.parts if segmenting.data.folder else []),
    conda:
        ENVIRONMENT
    priority: FIRST_IN_LINE
    threads: machine.threads(large=False)
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        step="data.sources.folders:ingest",
        part=lambda w: w.part,
        size=segmenting.size,
        modality=segmenting.data.modality,
        metres_per_unit=segmenting.data.metres_per_unit,
        watch=lambda w: [segmenting.data.folder / name for name in ("classes.txt", w.part)],
        hints={"folder": segmenting.data.folder},
    shell:
        RUN


rule remove_duplicates:
    input:
        stores=stores(experiment.parts),
    output:
        roles=f"{TREE}/segmentation/roles.json",
        removed=f"{TREE}/segmentation/duplicates.csv",
    log:
        f"{LOGS}/remove_duplicates.log",
    conda:
        ENVIRONMENT
    threads: machine.threads(large=False)
    resources:
        mem_mb=2000,
        runtime=120,
        gpu=machine.gpu,
    params:
        step="segmentation.duplicates:assign_roles",
        duplicates=segmenting.duplicates,
        validation=settings.validation,
        pool_from_train=segmenting.data.labelled_fraction < 1,
    shell:
        RUN


rule draw_labelled:
    input:
        stores=stores(experiment.training_parts),
        roles=rules.remove_duplicates.output.roles,
    output:
        split=f"{SEED}/split.json",
    log:
        f"{LOGS}/draw_labelled/seed{{seed}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
        runtime=10,
    params:
        step="segmentation.roles:draw_labelled",
        labelled_fraction=segmenting.data.labelled_fraction,
        seed=lambda w: int(w.seed),
    shell:
        RUN


rule segmentation_features:
    input:
        prepared=f"{TREE}/prepared/segmentation/{{part}}.h5",
    output:
        index=f"{TREE}/features/segmentation/{{part}}.json",
    log:
        f"{LOGS}/segmentation_features/{{part}}.log",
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
        recipe=lambda w: experiment.segmentation_features(w.part),
    shell:
        RUN
