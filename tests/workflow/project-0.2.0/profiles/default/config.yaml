# Receipts beside the results decide what reruns (src/secondsight/pipeline/planner.py), so
# Snakemake's own records and checksums are switched off.
rerun-triggers: [mtime]
drop-metadata: true
rerun-incomplete: true
# The planner's lock ends with its process. Snakemake's would need --unlock after a crash.
nolock: true
scheduler: greedy
