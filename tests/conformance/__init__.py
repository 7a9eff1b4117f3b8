"""One generated test of every way to make a result and to use it, against a plain oracle.

`cases` draws the data and the design, `sources` makes a result of them, and `operations` works
on that result. `oracle` says what each number should be, and `checks` holds a result to it.
A new feature joins by adding one function to `operations` or `sources`.

Set CVAGG_EXAMPLES=500 to run at length. Failures are then also shrunk to a small example.
"""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{own}" for own in ("checks", "operations", "sources"))
)
