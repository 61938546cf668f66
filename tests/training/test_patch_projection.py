import numpy as np

from depthsight.training.patch_projection import fit_projection


def test_the_axes_keep_what_stays_between_showings_and_drop_what_changes():
    rng = np.random.default_rng(0)
    stays, changes = np.repeat([[1, 0.05], [0.05, 2]], 8, 1)
    things = rng.normal(size=(200, 4, 16)) * stays
    pairs = [tuple(thing + rng.normal(size=(2, 4, 16)) * changes) for thing in things]
    axes = fit_projection(pairs, 4)[1]
    assert np.square(axes[:, :8]).sum() > 10 * np.square(axes[:, 8:]).sum()
