"""Fit MST or AIM from `dpmm` on bin codes and save its draws.

This file runs in the peers' own environment, so it imports nothing of ours.
Usage: python peer_worker.py METHOD EPSILON CODES.npz DRAWS.npz
"""

import resource
import sys
import time

import numpy as np
import pandas as pd
from dpmm.models.aim import AIMGM
from dpmm.models.mst import MSTGM

DELTA = 1e-9
CPU_LIMIT_SECONDS = 2 * 60 * 60


def main(method: str, epsilon: str, source: str, destination: str) -> None:
    # The soft limit comes first, so the signal is SIGXCPU and not the SIGKILL of a full memory.
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_LIMIT_SECONDS, CPU_LIMIT_SECONDS + 60))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    stored = np.load(source)
    domain = {f"c{i}": int(size) for i, size in enumerate(stored["sizes"])}
    frame = pd.DataFrame(stored["codes"].T.astype(int), columns=list(domain))
    peer = {"mst": MSTGM, "aim": AIMGM}[method]
    # Processor time, so that a peer left running behind other work is not charged for waiting.
    started = time.process_time()
    model = peer(epsilon=float(epsilon), delta=DELTA, domain=domain, n_jobs=1)
    model.fit(frame)
    model.generate(n_records=1000)
    seconds = time.process_time() - started
    draws = {
        f"{n}-{draw}": model.generate(n_records=n)[list(domain)].to_numpy().T
        for n in (300, 1000, len(frame))
        for draw in range(2)
    }
    np.savez_compressed(destination, seconds=seconds, **draws)


if __name__ == "__main__":
    main(*sys.argv[1:])
