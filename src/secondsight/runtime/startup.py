"""Keep a short process short."""

import atexit
import gc


def spare_the_collector() -> None:
    """Call before importing torch, whose lasting objects Python would sweep again and again.

    Young garbage is collected as usual. The full sweeps, and the one at exit, took a third of a
    short job's time.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
    atexit.register(gc.freeze)
