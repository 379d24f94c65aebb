"""One rule labeler for many tests, since making it takes longer than scoring their reports."""

from functools import cache

import pytest

from mrid.text.labeler import RuleLabeler

_packaged = cache(RuleLabeler)


@pytest.fixture(autouse=True, scope="module")
def shared_rules():
    """It applies to any test file that imports it. A user's own lexicon is still read each time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mrid.text.labeler.RuleLabeler", lambda own=None: RuleLabeler(own) if own else _packaged())
        yield
