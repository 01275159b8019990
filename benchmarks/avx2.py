"""`python -m benchmarks.avx2 COMMAND...` runs a command as on a processor with AVX2 alone.

ONNX Runtime ignores the variables that cap torch, so they would flatter its side.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    library, source = Path(folder, "avx2.so"), Path(__file__).with_suffix(".c")
    subprocess.run(["cc", "-O", "-shared", "-fPIC", source, "-o", library], check=True)
    sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"LD_PRELOAD": str(library)}))
