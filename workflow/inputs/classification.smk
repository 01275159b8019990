"""The settings of one row of the ablation or of its study."""


def kind_of(row):
    return row if row in ROWS else "ensemble"


def classifier_memory(wildcards):
    return classifier_memory_mb(experiment.classification(wildcards.row), kind_of(wildcards.row))


def members(wildcards):
    """Only an ensemble has them, so changing them retrains no other row."""
    is_ensemble = kind_of(wildcards.row) == "ensemble"
    return experiment.classification(wildcards.row).members if is_ensemble else None


def learning_rate(wildcards):
    return getattr(experiment.classification(wildcards.row).learning_rates, kind_of(wildcards.row))
