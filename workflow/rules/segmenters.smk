"""Teachers, students and their scores. The steps are in secondsight.workflow.plan.segmenters."""

frozen = settings.segmentation.network.frozen
TRAINING_THREADS = machine.threads(large=not frozen)
TRAINING_MB = 3000 if frozen else 12000
TRAINING_MINUTES = 60 if frozen else 1440


wildcard_constraints:
    round="[1-9][0-9]*",
    arm="rgb|rgbd|depth|paper|study-[0-9a-f]+",
    of=r"(\.sensor|\.fast)?",


rule segmentation_features:
    """Cache the frozen backbone's features of one part's images, or of its sensor's pictures."""
    input:
        steps.segmentation_features.input,
    output:
        **steps.segmentation_features.output,
    log:
        f"{LOGS}/segmentation_features/{{part}}{{of}}.log",
    benchmark:
        f"{LOGS}/segmentation_features/{{part}}{{of}}.tsv"
    conda:
        ENVIRONMENT
    priority: FIRST_IN_LINE
    threads: machine.threads(large=True)
    resources:
        mem_mb=3000,
        runtime=240,
        gpu=machine.gpu,
    params:
        call=steps.segmentation_features.call,
    shell:
        RUN


rule train_supervised:
    """Train on the labelled frames alone."""
    input:
        steps.train_supervised.input,
    output:
        **steps.train_supervised.output,
    log:
        f"{LOGS}/train_supervised/seed{{seed}}/{{arm}}.log",
    benchmark:
        f"{LOGS}/train_supervised/seed{{seed}}/{{arm}}.tsv"
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=TRAINING_MINUTES,
        gpu=machine.gpu,
    params:
        call=steps.train_supervised.call,
    shell:
        RUN


rule train_depth_teacher:
    """Learn to estimate the sensor's readings from colour."""
    input:
        steps.train_depth_teacher.input,
    output:
        **steps.train_depth_teacher.output,
    log:
        f"{LOGS}/train_depth_teacher/seed{{seed}}.log",
    benchmark:
        f"{LOGS}/train_depth_teacher/seed{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=TRAINING_MINUTES,
        gpu=machine.gpu,
    params:
        call=steps.train_depth_teacher.call,
    shell:
        RUN


rule pseudo_depth:
    """Estimate readings for the labelled frames."""
    input:
        steps.pseudo_depth.input,
    output:
        **steps.pseudo_depth.output,
    log:
        f"{LOGS}/pseudo_depth/seed{{seed}}.log",
    benchmark:
        f"{LOGS}/pseudo_depth/seed{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=120,
        gpu=machine.gpu,
    params:
        call=steps.pseudo_depth.call,
    shell:
        RUN


rule pseudo_labels:
    """Let a round's teacher label the pool."""
    input:
        steps.pseudo_labels.input,
    output:
        **steps.pseudo_labels.output,
    log:
        f"{LOGS}/pseudo_labels/seed{{seed}}/{{arm}}-{{round}}.log",
    benchmark:
        f"{LOGS}/pseudo_labels/seed{{seed}}/{{arm}}-{{round}}.tsv"
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=120,
        gpu=machine.gpu,
    params:
        call=steps.pseudo_labels.call,
    shell:
        RUN


rule train_student:
    """Train on the labelled frames and the pseudo-labelled pool."""
    input:
        steps.train_student.input,
    output:
        **steps.train_student.output,
    log:
        f"{LOGS}/train_student/seed{{seed}}/{{arm}}-{{round}}.log",
    benchmark:
        f"{LOGS}/train_student/seed{{seed}}/{{arm}}-{{round}}.tsv"
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=TRAINING_MINUTES,
        gpu=machine.gpu,
    params:
        call=steps.train_student.call,
    shell:
        RUN


rule train_fast:
    """Teach a network that is small enough for video on a CPU."""
    input:
        steps.train_fast.input,
    output:
        **steps.train_fast.output,
    log:
        f"{LOGS}/train_fast/seed{{seed}}.log",
    benchmark:
        f"{LOGS}/train_fast/seed{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=TRAINING_MINUTES,
        gpu=machine.gpu,
    params:
        call=steps.train_fast.call,
    shell:
        RUN


rule score_segmenter:
    """Score one network on the held-out frames."""
    input:
        steps.score_segmenter.input,
    output:
        **steps.score_segmenter.output,
    log:
        f"{LOGS}/score_segmenter/seed{{seed}}/{{network}}.log",
    benchmark:
        f"{LOGS}/score_segmenter/seed{{seed}}/{{network}}.tsv"
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=60,
        gpu=machine.gpu,
    params:
        call=steps.score_segmenter.call,
    shell:
        RUN


rule review_frames:
    """Find where the last models disagree, and the frames most worth labelling."""
    input:
        steps.review_frames.input,
    output:
        **steps.review_frames.output,
    log:
        f"{LOGS}/review_frames.log",
    benchmark:
        f"{LOGS}/review_frames.tsv"
    conda:
        ENVIRONMENT
    threads: TRAINING_THREADS
    resources:
        mem_mb=TRAINING_MB,
        runtime=120,
        gpu=machine.gpu,
    params:
        call=steps.review_frames.call,
    shell:
        RUN


rule export_segmenter:
    """Write a network and its backbone as one file."""
    input:
        steps.export_segmenter.input,
    output:
        **steps.export_segmenter.output,
    log:
        f"{LOGS}/export_segmenter/{{name}}.log",
    benchmark:
        f"{LOGS}/export_segmenter/{{name}}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=3000,
        runtime=30,
    params:
        call=steps.export_segmenter.call,
    shell:
        RUN
