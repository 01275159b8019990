rerun-incomplete: true
# The workflow takes a lock that ends with its process. Snakemake's needs --unlock after a crash.
nolock: true
scheduler: greedy
