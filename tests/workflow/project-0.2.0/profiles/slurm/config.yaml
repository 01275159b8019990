# snakemake --profile profiles/slurm
# Rules declare their threads, memory, run time and GPUs. On a cluster without GPUs, set
# `device: cpu` in params.yaml.
executor: slurm
jobs: 50
latency-wait: 60
# default-resources:
#   slurm_account: your-account
#   slurm_partition: your-partition
