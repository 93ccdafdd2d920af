"""Independent random streams from one seed."""

import zlib

import numpy as np


def derive_seeds(seed: int, stream: str, count: int = 1) -> list[int]:
    """Return `count` seeds below 2**31 for the named stream of a run.

    Libraries add small offsets to a seed, so runs 0 and 1 would share environments. Hashing the
    seed with the stream's name keeps runs, and the parts of one run, apart.
    """
    sequence = np.random.SeedSequence([seed, zlib.crc32(stream.encode())])
    return (sequence.generate_state(count) >> 1).tolist()
