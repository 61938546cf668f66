import painted
from hypothesis import given
from hypothesis import strategies as st

from depthsight.io.writers.ply import encode_ply, labelled_points


@given(st.text(max_size=30))
def test_any_name_stays_text(name):
    names = ["void", name + "\nend_header\n"]
    header, body = encode_ply(
        labelled_points(painted.room().frame, painted.room().ids), names
    ).split(b"end_header\n")
    assert len(header.splitlines()) == 14 and len(body) == 18 * 160 * 120
