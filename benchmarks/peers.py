"""MST and AIM as OpenDP ships them, fitted in an environment of their own.

Their rows are kept in `peer_rows/`. Delete a file there to have that peer fitted again.
"""

import hashlib
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.process import CACHE
from benchmarks.trial import Split
from cortec.schema.model import layout

PEERS = ("MST", "AIM")
STORED = Path(__file__).with_name("peer_rows")
ENVIRONMENT = CACHE / "opendp-mbi"
PACKAGES = (
    "opendp==0.16.0",
    "mbi==2.0.0",
    "jax==0.10.2",
    "polars==1.36.1",
    "pyarrow",
    "randomgen",
    "scikit-learn",
)
SETTINGS = {
    # Idle threads spin, and would count against the peer's CPU time.
    "OPENBLAS_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
    # AIM compiles a new program in every round and runs it once, so quick compiling pays.
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false --xla_backend_optimization_level=0"
    " --xla_cpu_use_fusion_emitters=false",
    # `mbi` asks for both of these.
    "JAX_ENABLE_X64": "1",
    "JAX_ENABLE_COMPILATION_CACHE": "0",
}


@dataclass(frozen=True)
class PeerRun:
    codes: np.ndarray | None
    """The rows' bin numbers, or None if the peer was stopped at its limit."""
    seconds: float
    """CPU time to fit and to draw the rows, or else the limit."""


def peer_run(split: Split, peer: str, epsilon: float, delta: float, limit: int) -> PeerRun:
    """The stored run, which is made first if there is none. `limit` is in CPU seconds."""
    path, digest = STORED / f"{split.schema.name}-{peer}.npz", _digest(split, epsilon, delta)
    if not path.exists():
        print(f"Fitting {peer} on {split.schema.name}.", file=sys.stderr)
        result = _fit(split, peer, epsilon, delta, limit)
        np.savez_compressed(path, digest=digest, packages=PACKAGES, **result)
    with np.load(path) as stored:
        if stored["digest"] != digest:
            raise SystemExit(
                f"{path} was made from other rows, other bins or another budget. "
                "Check the table, or delete that file to fit the peer again."
            )
        return PeerRun(stored.get("codes"), float(stored["seconds"]))


def _digest(split: Split, epsilon: float, delta: float) -> str:
    bins = [
        (int(column.size), [*map(float, column.cuts)]) for column in layout(split.schema).columns
    ]
    setting = repr((bins, float(epsilon), float(delta))).encode()
    return hashlib.sha256(setting + split.train.codes.astype("<u2").tobytes()).hexdigest()


def _fit(split: Split, peer: str, epsilon: float, delta: float, limit: int) -> dict:
    worker = Path(__file__).with_name("peer_worker.py")
    with tempfile.TemporaryDirectory() as folder:
        source, rows = Path(folder, "codes.npz"), Path(folder, "rows.npz")
        sizes = [column.size for column in layout(split.schema).columns]
        np.savez(source, codes=split.train.codes, sizes=sizes)
        # Without -P, the files beside the worker would hide packages of the same name.
        command = [_python(), "-P", worker, peer, epsilon, delta, limit, source, rows]
        ended = subprocess.run([*map(str, command)], env=os.environ | SETTINGS, check=False)
        if ended.returncode == -signal.SIGXCPU:
            return {"seconds": limit}
        ended.check_returncode()
        with np.load(rows) as result:
            return dict(result)


def _python() -> Path:
    """OpenDP needs an older Polars than the project's tests do, so the peers are kept apart."""
    python = ENVIRONMENT / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", *PACKAGES], check=True)
    return python
