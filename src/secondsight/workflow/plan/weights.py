"""Pretrained weights. Every job whose settings name a `backbone` follows from that one's record."""

from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

from secondsight.networks.pretrained import at_hand
from secondsight.workflow.step import Arguments, Run, step

RECORD = "data/raw/weights/{backbone}.json"


@step("networks.pretrained:record", record=RECORD)
def fetch_weights(run: Run, backbone: str) -> Arguments:
    """`backbone` is quoted as in a URL, since a name may hold slashes."""
    name, record = unquote(backbone), Path(run.fill(RECORD, backbone=backbone))
    # With --use-conda, the Hub's library may be in the jobs' environment alone.
    here = at_hand(name) if find_spec("huggingface_hub") else None
    overdue = None
    if here and record.exists() and here not in record.read_text():
        overdue = "this machine has other weights under that name"
    elif not here and run.is_fetching:
        overdue = "the weights are not on this machine"
    return Arguments(settings={"backbone": name}, overdue=overdue)
