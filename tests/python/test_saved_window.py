"""A narrow, sliding cache that the runtime of format version 2 saved still restores."""

import numpy as np

import pith
from development.environment import ROOT
from support import floats, parse, reference_outputs

FIXTURE = ROOT / "tests" / "fixtures" / "version2" / "window.pith"


def test_a_step_goes_on_from_the_saved_window() -> None:
    """The state is that after the first 100 of these tokens, which came ten at a time."""
    x, padding = floats(1, 2, 101, 16), np.ones((1, 101), bool)
    session = pith.Session(FIXTURE)
    session.restore_state(FIXTURE.with_suffix(".state").read_bytes())
    assert session.state_length == 100
    (y,) = session.run(None, {"x": x[:, :, 100:], "padding": padding})

    source = parse(FIXTURE.with_suffix(".onnxtxt").read_text())
    empty = floats(1, 2, 0, 16)
    feed = {"x": x, "padding": padding, "past_key": empty, "past_value": empty}
    np.testing.assert_allclose(y, reference_outputs(source, feed)["y"][:, 100:], atol=0.03)
