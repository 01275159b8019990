"""What a run says before and after its jobs."""


def warn_if_slow():
    waiting = {job.rule.name for job in workflow.dag.needrun_jobs()}
    warning = machine.slow_start_warning(segmenting, settings.rounds, len(settings.seeds))
    if warning and waiting & {"train_supervised", "train_student"}:
        print(warning, file=sys.stderr)


def say_where():
    made = {str(file) for job in workflow.dag.jobs for file in job.output}
    shown = sorted(file for file in made if file.endswith((".tex", ".html", "metrics.json")))
    if shown:
        print("\nResults:", *shown, sep="\n  ")
    if f"{TREE}/report.html" in made and (others := experiment.leftovers(Path(TREE), made)):
        print(
            "\nThese are from earlier settings or code, and not of this run:", *others, sep="\n  "
        )
    if shown and "segmentation" in settings.tasks and segmenting.data.synthetic:
        print(
            "\nThese come from synthetic data. For real data:",
            "snakemake --cores 8 --config preset=cpu    # NYU and UC Merced, on a laptop",
            "snakemake --cores 8 --config preset=paper  # the papers' systems, on a GPU",
            "secondsight init DIR --segmentation FOLDER --classification FOLDER  # your own images",
            sep="\n  ",
        )
