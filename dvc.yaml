# Snakemake decides what runs; DVC versions what it made. `persist` keeps DVC from deleting that.
stages:
  download:
    cmd: mkdir -p data/raw && PATH="$PATH:.venv/bin" snakemake --cores all downloads
    deps: [src, workflow]
    params:
      - params.yaml:
    outs:
      - data/raw:
          persist: true
  experiment:
    foreach: ["${preset}"]
    do:
      cmd: PATH="$PATH:.venv/bin" snakemake --cores all
      deps: [data/raw, Snakefile, src, workflow]
      params:
        - params.yaml:
      outs:
        - results/${item}:
            persist: true
metrics:
  - results/${preset}/metrics.json
plots:
  - results/${preset}/plots/rounds.csv:
      x: round
      y: [rgb, rgbd]
      title: mIoU by round
