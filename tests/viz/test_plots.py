import matplotlib
import numpy as np

from depthsight.viz.plots import confusion_plot, line_plot


def test_a_curve_is_drawn_where_its_numbers_are():
    y, x = np.nonzero((line_plot({"a": ([0, 1, 2], [0, 5, np.nan])}) == (31, 119, 180)).all(2))
    assert np.corrcoef(x, y)[0, 1] < -0.99


def test_a_confusion_is_drawn_in_the_true_row_and_the_predicted_column():
    picture = confusion_plot(np.array([[0, 7], [0, 0]]), ["a", "b"])
    dark_y, dark_x = np.nonzero((picture == (8, 48, 107)).all(2))
    grey_y, grey_x = np.nonzero((picture == 237).all(2))
    assert len(dark_y) > picture[..., 0].size / 8
    assert dark_y.mean() < grey_y.mean() and dark_x.mean() > grey_x.mean()


def test_names_are_never_formulas_whatever_the_users_settings():
    with matplotlib.rc_context({"text.usetex": True}):
        picture = confusion_plot(np.eye(2), [r"$\no$", "椅子"], r"$5_{ or $6")
    assert picture.std() > 10
