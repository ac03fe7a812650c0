import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import cortec
from cortec.model.numeric import one_blas_thread
from tests.assess.people import TRAIN, schema


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}


pytestmark = pytest.mark.skipif(not threads(), reason="NumPy brings no BLAS of its own here")


def test_the_fit_solves_on_one_thread_and_gives_the_callers_back(monkeypatch):
    release = cortec.release(
        TRAIN, schema=schema(workload={"links": [["age", "weight"]]}), epsilon=8
    )
    solve, during = np.linalg.solve, set()

    def watched(*arguments):
        during.update(threads())
        return solve(*arguments)

    monkeypatch.setattr(np.linalg, "solve", watched)
    with threadpool_limits(2, "blas"):
        cortec.decode(release, n=10)
        assert (during, threads()) == ({1}, {2})


def test_fits_that_overlap_leave_no_limit_behind():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert threads() == {2}
