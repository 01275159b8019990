"""Teachers, pseudo-depth, pseudo-labels, students and their scores (Burnel et al.)."""


rule train_supervised:
    input:
        **training_data(),
        start_from=lambda w: unimodal(0) if w.arm == "rgbd" else [],
    output:
        model=f"{SEED}/{{arm}}/round0.safetensors",
        curve=f"{SEED}/{{arm}}/round0.curve.csv",
    log:
        f"{LOGS}/train_supervised/seed{{seed}}/{{arm}}.log",
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=TRAINING_MINUTES,
        gpu=machine.gpu,
    params:
        step="segmentation.train:train_supervised",
        arm=lambda w: w.arm,
        setup=setup,
        schedule=segmenting.supervised,
        noise=segmenting.noise,
        loss=segmenting.loss,
    shell:
        RUN


rule train_depth_teacher:
    input:
        **training_data(),
    output:
        model=f"{SEED}/depth_teacher.safetensors",
        curve=f"{SEED}/depth_teacher.curve.csv",
    log:
        f"{LOGS}/train_depth_teacher/seed{{seed}}.log",
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=TRAINING_MINUTES,
        gpu=machine.gpu,
    params:
        step="segmentation.train:train_depth_teacher",
        setup=setup,
        schedule=segmenting.depth_teacher,
        colour_jitter=segmenting.noise.colour,
    shell:
        RUN


rule pseudo_depth:
    input:
        **training_data(),
        teacher=rules.train_depth_teacher.output.model,
    output:
        estimates=f"{SEED}/pseudo_depth.h5",
    log:
        f"{LOGS}/pseudo_depth/seed{{seed}}.log",
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=120,
        gpu=machine.gpu,
    params:
        step="segmentation.pseudo:estimate_depth",
    shell:
        RUN


rule pseudo_labels:
    input:
        unpack(earlier_labels),
        **training_data(),
        teacher=teacher,
    output:
        labels=f"{SEED}/{{arm}}/round{{round}}.labels.h5",
    log:
        f"{LOGS}/pseudo_labels/seed{{seed}}/{{arm}}-{{round}}.log",
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=120,
        gpu=machine.gpu,
    params:
        step="segmentation.pseudo:label_pool",
        selection=selection,
        round=lambda w: int(w.round),
        modality=segmenting.data.modality,
        intrinsics=segmenting.data.intrinsics,
    shell:
        RUN


rule train_student:
    input:
        unpack(student_inputs),
        **training_data(),
    output:
        model=f"{SEED}/{{arm}}/round{{round}}.safetensors",
        curve=f"{SEED}/{{arm}}/round{{round}}.curve.csv",
    log:
        f"{LOGS}/train_student/seed{{seed}}/{{arm}}-{{round}}.log",
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=TRAINING_MINUTES,
        gpu=machine.gpu,
    params:
        step="segmentation.train:train_student",
        arm=lambda w: "rgbd" if w.arm in experiment.student_variants else w.arm,
        setup=setup,
        schedule=lambda w: experiment.segmentation(w.arm).student,
        noise=lambda w: experiment.segmentation(w.arm).noise,
        loss=lambda w: experiment.segmentation(w.arm).loss,
    shell:
        RUN


rule score_segmenter:
    input:
        stores=stores(experiment.scored_parts),
        features=features(experiment.scored_parts),
        roles=rules.remove_duplicates.output.roles,
        model=f"{SEED}/{{network}}.safetensors",
    output:
        result=f"{SEED}/{{network}}.score.json",
    log:
        f"{LOGS}/score_segmenter/seed{{seed}}/{{network}}.log",
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=60,
        gpu=machine.gpu,
    params:
        step="segmentation.evaluate:score",
    shell:
        RUN


rule export_segmenters:
    input:
        trained=expand(f"{SEED}/{{name}}.safetensors", seed=FIRST, name=experiment.exports.values()),
    output:
        models=[f"{TREE}/models/segmentation/{name}.safetensors" for name in experiment.exports],
    log:
        f"{LOGS}/export_segmenters.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=3000,
        runtime=30,
    params:
        step="segmentation.export:export",
    shell:
        RUN
