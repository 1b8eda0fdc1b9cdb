import pytest

from tests.simulation.planted_bugs import BUGS
from tests.simulation.schedule import ALWAYS_RUN, complaints


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.plant.__name__)
def test_a_planted_bug_is_found(bug):
    """A change to the controller can change what a seed does. `./dev simulate --find NAME` then looks for another."""
    assert bug.seed in ALWAYS_RUN or not complaints(bug.seed)
    assert bug.is_found_by(bug.seed)
