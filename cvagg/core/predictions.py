"""The table of out-of-fold predictions, of which every number is a function."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .columns import MAX_COUNTS, check_limit, plain
from .design import Design, Folds
from .rows import Rows
from .segments import CHUNK, Counts, Segments, chunks, count_classes, count_indicators, pick
from .steps import USUAL_CUT, Cut, OneAgainstRest, Rule, Step, trace
from .task import SCORE_METHODS, SCORES, Outputs
from .tasks import class_scores, each_label

PER_ENTRY = ("fold", "y_true", "weight", "row", "line", "cost", "final")
ONE_FOLD = Folds.numbered(1)


@dataclass(frozen=True, eq=False)
class Predictions(Design):
    """A design, and what the models gave for each of its entries. Arrays are read-only."""

    outputs: Mapping[str, np.ndarray] = field(default_factory=dict)  # by `task.outputs`
    cost: np.ndarray | None = None  # (entries, 2): the row's price if predicted right, and if wrong
    # After held-out steps, the probabilities that their final parameters give, as they are shipped.
    final: np.ndarray | None = None
    steps: tuple[Step, ...] = ()  # how the outputs follow from the models' own
    # Some of the rows again, as predicted by folds that trained on them: see `Plan.with_probes`.
    in_sample: "Predictions | None" = None
    borrows_folds: bool = False  # a fixed model's predictions, in the folds of those beside it

    def __post_init__(self) -> None:
        for array in (*(getattr(self, name) for name in PER_ENTRY), *self.outputs.values()):
            if array is not None:
                array.flags.writeable = False

    @classmethod
    def of(
        cls,
        rows: Rows,
        row: np.ndarray | None = None,
        *,
        fold: np.ndarray | None = None,
        folds: Folds = ONE_FOLD,
        outputs: Outputs | None = None,
    ) -> "Predictions":
        """Make a table that tests these rows: by default all of them, in one fold."""
        rows = rows if outputs is None else rows.under(outputs.task)
        truth, weight = pick(rows.truth, row), pick(rows.weight, row)
        fold = np.zeros(len(truth), dtype=np.uint8) if fold is None else fold
        return cls(rows, folds, fold, truth, weight, row, outputs=outputs.values if outputs else {})

    @property
    def y_pred(self) -> np.ndarray | None:
        """The predicted class codes, multilabel booleans or numbers."""
        return self.outputs.get("predict")

    @property
    def proba(self) -> np.ndarray | None:
        """The probabilities."""
        return self.outputs.get("predict_proba")

    @property
    def margin(self) -> np.ndarray | None:
        """The scores that are no probabilities."""
        return self.outputs.get("decision_function")

    @property
    def rule(self) -> Rule | None:
        """How `y_pred` follows from the scores, if not in the model's own way."""
        return next((step.rule for step in self.steps if isinstance(step, Cut)), None)

    @property
    def is_one_fit(self) -> bool:
        """Whether a single fitted model made every prediction, so that no training is shared."""
        is_fixed = self.borrows_folds and not any(step.fold_parameters for step in self.steps)
        return is_fixed or np.count_nonzero(self.by_fold.sizes()) == 1

    def runs(self, at_least: int = 1) -> Iterator[slice]:
        """Cut the entries into runs, shorter with many labels, so that temporaries stay small."""
        return chunks(len(self), max(CHUNK // (len(self.task.labels) // 16 + 1), at_least))

    def take(self, entries: np.ndarray, **changes: Any) -> "Predictions":
        """Keep the entries at these integer positions, with any fields changed."""
        taken = {k: pick(getattr(self, k), entries) for k in PER_ENTRY if k not in changes}
        taken["outputs"] = {name: values[entries] for name, values in self.outputs.items()}
        if self.row is None:
            taken["row"] = np.array(entries)
        return replace(self, **taken | changes)

    def in_input_order(self) -> "Predictions":
        """Sort the entries by repeat, and then by row."""
        return self if self.row is None else self.take(self.input_order)

    def with_outputs(self, outputs: Outputs) -> "Predictions":
        """Put in other outputs, entry by entry. Their task may have more labels."""
        rows = self.rows.under(outputs.task)
        y_true = rows.task.restated("predict", self.y_true, self.task.labels)
        return replace(self, rows=rows, y_true=y_true, outputs=outputs.values, final=None)

    def with_values(self, output: str, values: np.ndarray) -> "Predictions":
        """Add one output, or replace it."""
        return replace(self, outputs={**self.outputs, output: values})

    def with_step(self, step: Step) -> "Predictions":
        """Apply a step and remember it. Earlier steps that it makes pointless are forgotten."""
        if isinstance(step, Cut) and step.on_final:
            cut = step.transform(Outputs(self.task, self.as_shipped().outputs), self)
            outputs: Mapping[str, np.ndarray] = {**self.outputs, "predict": cut.values["predict"]}
        else:
            outputs = step.transform(Outputs(self.task, self.outputs), self).values
        steps, _ = trace((*self.steps, step), outputs)
        in_sample = None if self.in_sample is None else self.in_sample.as_probes(step, outputs)
        final, source = self.final, step.source("predict_proba")
        if source and "predict_proba" in outputs and (step.fold_parameters or final is not None):
            before = {source: self.outputs[source] if final is None else final}
            final = step.transform(Outputs(self.task, before)).values["predict_proba"]
        return replace(self, outputs=outputs, final=final, steps=steps, in_sample=in_sample)

    def as_shipped(self) -> "Predictions":
        """Put the `final` probabilities in the place of the held-out ones, with their steps."""
        if self.final is None:
            return self
        steps = tuple(step if isinstance(step, Cut) else step.final for step in self.steps)
        return replace(self.with_values("predict_proba", self.final), steps=steps)

    def as_probes(self, step: Step, outputs: Collection[str]) -> "Predictions | None":
        """Take probes through a step that gives these outputs, or keep what it leaves alone."""
        if set(map(step.source, outputs)) <= {None, *self.outputs}:
            if not step.fold_parameters:
                return self.with_step(step)
            # Only centring needs each fold's own step. A fold that tested nothing has learnt none.
            has_learnt = ~np.isnan([own[0] for own in step.fold_parameters])
            if not self.is_one_fit and (has_learnt.all() or not step.by_unit):
                return self.take(np.flatnonzero(has_learnt[self.fold])).with_step(step)
        kept = {name for name in outputs if not step.source(name)}  # these still show stability
        own = {name: values for name, values in self.outputs.items() if name in kept}
        return replace(self, outputs=own) if own else None

    def with_positive(self, pos_label: Any) -> "Predictions":
        """Name the positive class; `None` keeps the present one."""
        return replace(self, rows=self.rows.with_positive(pos_label))

    def with_folds(self, **changes: Any) -> "Predictions":
        """Change what is known of the folds."""
        return replace(self, folds=replace(self.folds, **changes))

    def available(self, outputs: Sequence[str]) -> str | None:
        """Return the first of these outputs that the table holds."""
        return next((output for output in outputs if output in self.outputs), None)

    def require(self, outputs: Sequence[str], purpose: str) -> str:
        """Return what `available` does, or explain what is missing."""
        if found := self.available(outputs):
            return found
        if not self.task.is_pooled:
            raise ValueError(f"{purpose} needs predictions, and none could be pooled for this y.")
        self.task.check_gives(outputs, purpose)
        _, noun, argument = (SCORES | dict(self.task.outputs))[min(outputs)]
        can_cut = "predict" in outputs and self.available(SCORE_METHODS)
        bounds = " Each must be from 0 to 1." if min(outputs) == "predict_proba" else ""
        raise ValueError(
            f"{purpose} needs {noun}, and this result has none.{bounds} Pass them as {argument}, "
            f"or use evaluate with a model that has {' or '.join(outputs)}. The drop-ins and "
            "searches keep only what their scoring needs."
            + (" Or cut the scores with at_threshold(0.5)." if can_cut else "")
        )

    def class_scores(self, method: str, code: int, entries: Any = slice(None)) -> np.ndarray:
        """Return one class's probabilities or margins."""
        return class_scores(self.outputs[method], method, code, entries)

    @cached_property
    def decisive_method(self) -> str:
        """The scores that the labels follow, or "predict" if the model has a cut-off of its own."""
        for method in (method for method in SCORE_METHODS if method in self.outputs):
            scores = np.nan_to_num(each_label(self.outputs[method], method), nan=-np.inf)
            if self.task.is_multilabel:
                cut = USUAL_CUT[method]
                follows = (self.y_pred == (scores > cut)) | (scores == cut)
            else:
                follows = scores[np.arange(len(self)), self.y_pred] == scores.max(axis=1)
            if follows.all():
                return method
        return "predict"

    def counts(self, segments: Segments) -> Counts:
        """Return confusion counts of shape `(segments, classes)`."""
        if "counts" in segments.memo:
            return segments.memo["counts"]
        y_pred = self.outputs[self.require(["predict"], "Counting")]
        if not (n_labels := len(self.task.labels)):
            raise ValueError("Confusion counts are for classification, and this is regression.")
        if segments is self.pool and 1 < len(self.folds) <= len(self) // n_labels:
            counts = self.counts(self.by_fold).summed(axis=0)  # saves a pass over the rows
        elif self.task.is_multilabel:
            counts = count_indicators(self.y_true, y_pred, segments, self.weight)
        else:
            size = segments.count * n_labels
            check_limit(size, MAX_COUNTS, "folds x classes", "Use fewer folds or segments.")
            counts = count_classes(self.y_true, y_pred, n_labels, segments, self.weight)
        return segments.memo.setdefault("counts", counts)

    def one_against_rest(self, code: int) -> "Predictions":
        """Make a binary table in which True is this class."""
        among, multilabel = tuple(map(plain, self.task.labels)), self.task.is_multilabel
        step = OneAgainstRest("", label=among[code], among=among, multilabel=multilabel)
        truth = step.transform(Outputs(self.task, {"predict": self.rows.truth}))
        rows = replace(self.rows, task=truth.task, truth=truth.values["predict"])
        table = replace(self, in_sample=None).with_step(step)
        probes = None if self.in_sample is None else self.in_sample.one_against_rest(code)
        y_true = self.is_class(code).astype(np.uint8)
        return replace(table, rows=rows, y_true=y_true, in_sample=probes).with_folds(unseen={})
