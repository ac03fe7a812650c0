"""When one column is taken to determine another."""

import numpy as np
import pytest

from cortec.model.denoise.settle import _settled


@pytest.mark.parametrize("beside", [0, 40])
def test_neighbours_that_no_one_slice_shows_are_kept_if_all_slices_together_show_them(beside):
    """As with age and years of work. Each slice's strays are under two deviations of its noise."""
    seen = 400 * np.eye(8) + beside * (np.eye(8, k=1) + np.eye(8, k=-1))
    found = _settled(seen, np.full((8, 8), 17.0**2), seen + 2, np.zeros(8, bool), laplace=False)
    assert found[3, 4] == pytest.approx(beside and beside + 2, abs=0.01)


@pytest.mark.parametrize(("noisy", "kept"), [(2.0, 0), (6.0, 6)])
def test_a_lone_slice_keeps_a_small_cell_that_stands_out_of_its_noise(noisy, kept):
    """Noise of this size takes a real cell of ten rows down to six about once in ten times."""
    seen = np.array([[140, 20], [noisy, 40 - noisy]])
    found = _settled(seen, np.full((2, 2), 3.3**2), seen, np.ones(2, bool), laplace=True)
    assert found[1, 0] == pytest.approx(kept, abs=0.01)
