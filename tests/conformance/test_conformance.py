import os
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

from . import oracle, sources
from .cases import cases
from .checks import assert_close, check, intervals, unless_refused
from .operations import OPERATIONS, applicable
from .sources import SOURCES, WITHOUT_QUANTILES

EXAMPLES = os.environ.get("CVAGG_EXAMPLES")
generated = settings(
    max_examples=int(EXAMPLES or 8),
    derandomize=True,
    phases=[Phase.generate, Phase.shrink] if EXAMPLES else [Phase.generate],  # shrinking is slow
    report_multiple_bugs=False,
)

# Each source's intervals equal those of one of the sources listed for it. Only `evaluate` is sure
# to probe the model's stability; to require that of a drop-in, leave only "evaluate" in its list.
PROBED_OR_NOT = ["evaluate", "own_loop"]
SAME_INTERVALS_AS = {
    "saved_file": ["evaluate"],
    "cross_validate": PROBED_OR_NOT,
    "cross_val_score": PROBED_OR_NOT,
    "search": PROBED_OR_NOT,
    "from_predictions": ["own_loop"],
    "long_table": ["own_loop"],
    "read_back": ["own_loop"],
    "command": ["own_loop"],
    "command_reading_back": ["own_loop"],
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
@generated
@given(case=cases(), data=st.data())
def test_every_number_along_a_chain_of_operations_is_the_oracles(source, case, data):
    if case.quantiles and source.__name__ in WITHOUT_QUANTILES:
        case = replace(case, task="regression")
    check_a_chain(source, case, data)


@generated
@given(case=cases(), data=st.data())
def test_time_folds_may_be_listed_latest_first(case, data):
    check_a_chain(sources.evaluate, replace(case, design_name="latest first"), data)


def check_a_chain(source, case, data):
    check(subject := source(case))
    for _ in range(data.draw(st.sampled_from([3, 2, 4]), label="operations")):
        operation, _ = OPERATIONS[
            data.draw(st.sampled_from(applicable(subject)), label="operation")
        ]
        if changed := operation(subject, data.draw, source):
            check(subject := changed)


@generated
@given(case=cases())
def test_all_sources_agree(case):
    case = replace(case, is_weighted=False)  # which the drop-ins cannot be
    skipped = WITHOUT_QUANTILES if case.quantiles else ()
    subjects = {name: source(case) for name, source in SOURCES.items() if name not in skipped}
    expected = subjects["evaluate"].expected
    for name, subject in subjects.items():
        note(name)
        metrics = oracle.pooled_metrics(subject.expected) + oracle.ranking_metrics(subject.expected)
        # Only the sources that fit the models can centre their pooled ranks.
        peer = "own_loop" if SAME_INTERVALS_AS.get(name, [name]) == ["own_loop"] else "evaluate"
        headlines = [[*map(subjects[own].result.headline, metrics)] for own in (name, peer)]
        assert_close(*headlines, f"the headlines of {metrics}")
        # Repeats show a model's stability through its scores, which a drop-in may not have kept.
        lacks_scores = subject.expected.scores is None and expected.scores is not None
        if name in SAME_INTERVALS_AS and not (lacks_scores and expected.repeat.any()):
            allowed = [intervals(subjects[own].result, metrics) for own in SAME_INTERVALS_AS[name]]
            found = sum(intervals(subject.result, metrics), ())
            assert found in [pytest.approx(sum(own, ()), nan_ok=True) for own in allowed]


@generated
@given(case=cases().filter(lambda case: case.index is not None))
def test_an_argument_in_another_order_gives_the_same_result_or_a_refusal(case):
    def shuffled(arguments, name):
        if isinstance(own := arguments[name], pd.Series | pd.DataFrame):
            return {**arguments, name: own.sample(frac=1, random_state=0)}
        return None

    def check_unless_refused(source, **options):
        if subject := unless_refused(lambda: source(case, **options)):
            check(subject)

    arguments = {"X": case.X, "y": case.y, **sources.row_arguments(case)}
    for name in ("y", "groups", "sample_weight"):
        note(f"evaluate, with {name} shuffled")
        if changed := shuffled(arguments, name):
            check_unless_refused(sources.evaluate, **changed)
    for name in ("y_pred", "y_score", "fold", "repeat", "groups", "time", "sample_weight"):
        note(f"from_predictions, with {name} shuffled")
        check_unless_refused(
            sources.from_predictions, change=lambda own, name=name: shuffled(own, name) or own
        )
