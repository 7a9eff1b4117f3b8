"""A blend as text: its weights, and its held-out score beside its members' scores."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from ..analysis.blends import outputs_of_mix
from ..core.predictions import Predictions
from ..core.task import Outputs
from ..inference.intervals import paired_test, uncertainty_of
from ..metrics.scoring import Record
from .cells import number, printable
from .layouts import grid, paragraphs


def describe_blend(
    weights: pd.Series, name: str, held_out: Record | None, members: Mapping[Hashable, Predictions]
) -> str:
    """Lay out a blend. The members' tables hold the same entries in the same order."""
    title = paragraphs([f"A blend of {len(weights)} models, weighted for {name}"])
    rows = [["model", "final weight"], *([printable(n), f"{w:.3f}"] for n, w in weights.items())]
    if held_out is None:
        note = "There is no held-out score, since no fold has other folds to learn weights from."
        return f"{title}\n\n{grid(rows)}\n\n{paragraphs([note])}"
    table, metric = held_out.table, held_out.metric(name)
    alone = [_on_same_rows(member, table) for member in members.values()]
    scores = np.array([metric.headline(member) for member in alone])
    spans = pd.DataFrame(list(table.folds.params)).agg(["min", "max"]).T.to_numpy()
    rows[0] += ["weights in the folds", printable(name)]
    for row, (least, most), score in zip(rows[1:], spans, scores, strict=False):
        row += [f"{least:.2f} to {most:.2f}", number(score)]
    rows.append(["blend, held out", "", "", number(own := metric.headline(table))])

    best = int(np.argmax(metric.merit(scores)))
    test = paired_test(uncertainty_of(table, metric), uncertainty_of(alone[best], metric))
    rival = printable(weights.index[best])
    ahead = metric.merit(own) > metric.merit(scores[best])
    if np.isnan(test.p_value):
        verdict = f"The blend was not tested against its best member, {rival}. {test.reason}"
    else:
        gap, low, high = (number(value, least=5e-5) for value in (abs(test[0]), *test[1:3]))
        way = f"{'higher' if own > scores[best] else 'lower'} ({'better' if ahead else 'worse'})"
        beside = "the same as" if own == scores[best] else f"{gap} {way} than"
        chance = "is more than" if test.p_value < 0.05 else "could be"
        verdict = (
            f"The blend's {name} is {beside} that of its best member, {rival}. That {chance} "
            f"chance: the 95% interval of the difference is {low} to {high}."
        )
    notes = [verdict, "Each fold was scored with weights that were chosen without its rows."]
    if untested := len(next(iter(members.values()))) - len(table):
        notes.append(
            f"All scores leave out {untested:,} predictions, whose folds had no earlier or other "
            "predictions to choose weights on."
        )
    return f"{title}\n\n{grid(rows)}\n\n{paragraphs(notes)}"


def _on_same_rows(member: Predictions, blended: Predictions) -> Predictions:
    if len(member) > len(blended):
        keys = (t.fold.astype(np.int64) * t.n_rows + t.positions for t in (member, blended))
        member = member.take(np.flatnonzero(np.isin(*keys)))
    said = Outputs(member.task, member.outputs).under(blended.task)
    if "predict" not in said.values:
        said = outputs_of_mix(blended.task, said.values["predict_proba"])
    return member.with_outputs(said)
