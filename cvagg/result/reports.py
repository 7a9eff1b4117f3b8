"""A result or a comparison as text, plots and a page."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ..analysis.comparisons import ComparisonRecord
from ..core.types import Label, PathLike
from ..io.writing import as_csv, write_bytes
from ..report import printout
from ..report.document import Document
from ..report.layouts import Printed, as_html
from ..report.page import Columns, comparison_page, result_page
from ..report.plots import ComparisonPlots, ResultPlots
from ..report.plots.canvas import picture
from .base import ResultBase, record_of
from .decisions import DecisionMethods


class ReportMethods(DecisionMethods, Printed):
    """The printout, the plots and the page."""

    @property
    def plot(self) -> ResultPlots:
        """The plots. Each draws on `ax` or on a new figure, and needs the `plot` extra.

        Examples
        --------
        >>> import cvagg
        >>> cvagg.from_predictions([0, 0, 1], [0, 1, 1]).plot.confusion_matrix().get_title()
        'Pooled confusion matrix'
        """
        return ResultPlots(self._record)

    def export_confusion_matrix(
        self,
        path: PathLike,
        fold: Label | None = None,
        *,
        normalize: Literal["true", "pred", "all"] | None = None,
    ) -> None:
        """Write the confusion matrix as a table or as a picture.

        Parameters
        ----------
        path : str or path-like
            Its suffix, `.csv` or `.png`, chooses the format.
        fold : optional
            A fold's name. By default, all folds are pooled.
        normalize : {"true", "pred", "all"}, optional
            Divide by the totals of rows, of columns, or of the whole.

        Examples
        --------
        >>> import cvagg, pathlib
        >>> cvagg.from_predictions([0, 0, 1], [0, 1, 1]).export_confusion_matrix("matrix.csv")
        >>> print(pathlib.Path("matrix.csv").read_text(), end="")
        true,0,1
        0,1,1
        1,0,1
        """
        suffix = Path(path).suffix.lower()
        if suffix == ".csv":
            self._warn_if_partial()  # a grid of counts has no place for the mark
            write_bytes(as_csv(self.confusion_matrix(fold, normalize=normalize)).encode(), path)
        elif suffix == ".png":
            draw = partial(self.plot.confusion_matrix, fold=fold, normalize=normalize)
            write_bytes(picture(draw).png, path)
        else:
            raise ValueError(f"The path must end in .csv or .png, not {os.fspath(path)!r}.")

    def to_html(
        self,
        path: PathLike | None = None,
        *,
        title: str | None = None,
        notes: str | Sequence[str] | None = None,
        segments: Columns | None = None,
        baseline: ResultBase | None = None,
    ) -> str | None:
        """Write a page for a reviewer, as one file that needs no network.

        Parameters
        ----------
        path : str or path-like, optional
            Where to write the page. Without a path, it is returned.
        title : str, optional
            The page's heading.
        notes : str or list of str, optional
            Paragraphs of your own, such as the model's intended use. They are shown as plain text.
        segments : dict, DataFrame or named Series, optional
            By name, a value for each row of the input. Each gets a table of its subgroups' scores.
        baseline : CVResult, optional
            Another result on the same rows, shown with the paired difference. It has the same
            folds, or is a fixed model's predictions without folds.

        Returns
        -------
        str or None

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 0, 1, 1] * 25, [0, 1, 1, 1] * 25)
        >>> page = result.to_html(title="Screening", segments={"site": ["north", "south"] * 50})
        >>> "<h2>By site</h2>" in page
        True
        """
        if not isinstance(baseline, ResultBase | None):
            raise TypeError(
                f"baseline must be a CVResult, not {type(baseline).__name__}. Evaluate a model "
                "with cv=result, or pass predictions to from_predictions."
            )
        other = None if baseline is None else record_of(baseline)
        page = result_page(self._record, self.summary(), segments, other)
        return _deliver(page, path, title, notes)

    def _printout(self) -> Document:
        return printout.of_result(self._record, self.summary())


class ComparisonReports(Printed):
    """A comparison's printout, plots and page."""

    _record: ComparisonRecord

    @property
    def plot(self) -> ComparisonPlots:
        """The plots, with a line for each model. They need the `plot` extra.

        Examples
        --------
        >>> import cvagg
        >>> old = cvagg.from_predictions([0, 1, 1], y_score=[0.4, 0.3, 0.9])
        >>> new = cvagg.from_predictions([0, 1, 1], y_score=[0.2, 0.6, 0.9])
        >>> cvagg.compare({"old": old, "new": new}).plot.roc().get_title()
        'ROC curve, class 1'
        """
        return ComparisonPlots(self._record)

    def to_html(
        self,
        path: PathLike | None = None,
        *,
        title: str | None = None,
        notes: str | Sequence[str] | None = None,
        segments: Columns | None = None,
    ) -> str | None:
        """Write a page for a reviewer, as one file that needs no network.

        Parameters
        ----------
        path : str or path-like, optional
            Where to write the page. Without a path, it is returned.
        title : str, optional
            The page's heading.
        notes : str or list of str, optional
            Paragraphs of your own. They are shown as plain text.
        segments : dict, DataFrame or named Series, optional
            By name, a value for each row of the input. Each gets a table of the models' scores
            in its subgroups.

        Returns
        -------
        str or None

        Examples
        --------
        >>> import cvagg
        >>> guess = {"old": [0, 1, 1, 0] * 25, "new": [0, 1, 1, 1] * 25}
        >>> results = {n: cvagg.from_predictions([0, 0, 1, 1] * 25, guess[n]) for n in guess}
        >>> "new leads on f1" in cvagg.compare(results).to_html()
        True
        """
        return _deliver(comparison_page(self._record, segments), path, title, notes)

    def _printout(self) -> Document:
        return printout.describe(self._record)


def _deliver(page: Document, path: PathLike | None, title: str | None, notes: Any) -> str | None:
    """Give a page the user's title and notes, and write it or return it."""
    if notes is None or isinstance(notes, str):
        notes = [part for part in (notes or "").split("\n\n") if part.strip()]
    elif isinstance(notes, Mapping) or not isinstance(notes, Iterable):
        raise TypeError(f"notes must be text, or a list of paragraphs, not {notes!r}.")
    page = replace(page, title=page.title if title is None else title, notes=[*map(str, notes)])
    if path is None:
        return as_html(page)
    write_bytes(as_html(page).encode(), path)
    return None
