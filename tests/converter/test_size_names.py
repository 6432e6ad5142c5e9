"""What it means that input sizes share a name."""

import numpy as np
import pytest

from development.driver import PithError
from support import check, floats, outputs

# As in a merged decoder, whose cache is empty on the run that does not read it.
CACHED = """g (float[n] fresh, float[n] keys, float[n] values, bool cached) => (float[n] y) {
    y = If(cached) <
        then_branch = t () => (a) { size = Shape(values)  a = Expand(keys, size) },
        else_branch = e () => (b) { b = Neg(fresh) }
    >
}"""


def test_namesakes_that_never_meet_may_differ() -> None:
    cache = {"keys": floats(0), "values": floats(0), "cached": np.array(False)}
    check(CACHED, {"fresh": floats(3), **cache})


def test_namesakes_that_the_optimizer_took_for_equal_are_checked() -> None:
    cache = {"keys": floats(1), "values": floats(3), "cached": np.array(True)}
    with pytest.raises(PithError, match=r"'keys'.*'values'.*both to be 'n'"):
        outputs(CACHED, {"fresh": floats(3), **cache})
