"""MST and AIM from `dpmm`, run in an environment of their own. Their draws are cached."""

import hashlib
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.process import CACHE
from benchmarks.trial import Split
from cortec.schema.model import layout
from cortec.tables.code.rows import Rows

ENVIRONMENT = CACHE / "peers-env"
WORKER = Path(__file__).with_name("peer_worker.py")


@dataclass(frozen=True)
class PeerFit:
    split: Split
    path: Path

    @property
    def seconds(self) -> float:
        """Processor time to fit and to draw 1,000 rows."""
        return float(np.load(self.path)["seconds"])

    def draws(self, n: int) -> list[Rows]:
        """The peers give bins, so each number is drawn evenly inside its bin."""
        rng, stored, found = np.random.default_rng(0), np.load(self.path), []
        for codes in (stored[f"{n}-{draw}"].astype(np.uint16) for draw in range(2)):
            numbers = np.full(codes.shape, np.nan)
            for index, column in enumerate(self.split.schema.columns.values()):
                if column.spans:
                    present = codes[index] < len(column.spans)
                    low, high = np.array(column.spans)[codes[index, present]].T
                    numbers[index, present] = rng.integers(low, high + 1) / 10**column.places
            found.append(Rows(codes, numbers, None, 0))
        return found


def cache_path(split: Split, method: str, epsilon: float) -> Path:
    digest = hashlib.sha256(split.train.codes.astype("<u2").tobytes()).hexdigest()[:12]
    return CACHE / f"{split.schema.name}-{digest}-{method}-{epsilon:g}.npz"


def fit_peer(split: Split, method: str, epsilon: float, *, again: bool = False) -> PeerFit | None:
    """None if the peer does not finish in two hours of one core."""
    path = cache_path(split, method, epsilon)
    gave_up = path.with_suffix(".unfinished")
    if again or not (path.exists() or gave_up.exists()):
        python = _environment()
        source = path.with_suffix(".codes.npz")
        sizes = [axis.size for axis in layout(split.schema).axes]
        np.savez(source, codes=split.train.codes, sizes=sizes)
        print(f"Fitting {method} on {split.schema.name} at {epsilon:g}", file=sys.stderr)
        # Idle BLAS threads spin, and would count against the peer's processor time.
        ended = subprocess.run(
            [python, WORKER, method, str(epsilon), source, path],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            check=False,
        )
        if ended.returncode == -signal.SIGXCPU:
            gave_up.touch()
        else:
            ended.check_returncode()
    return PeerFit(split, path) if path.exists() else None


def _environment() -> Path:
    python = ENVIRONMENT / "bin" / "python"
    if not any(ENVIRONMENT.glob("lib/*/site-packages/dpmm")):
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "dpmm==0.1.9"], check=True)
    return python
