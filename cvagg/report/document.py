"""`Document`: what a report says, apart from how a format lays it out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np

from ..core.design import Finding
from ..core.types import Label
from .cells import listed, number, printable

WIDTH = 100  # characters of a line, and of a table
MOST_SIDE_BY_SIDE = 5  # scores with intervals that fit across a page


class Column(NamedTuple):
    """Written cells. Names are set to the left, numbers to the right, and a headline in bold."""

    header: str
    cells: Sequence[str]
    kind: Literal["name", "number", "headline"] = "number"


def names(header: object, values: Iterable[Any], write: Callable[..., str] = printable) -> Column:
    """Make a column of labels, or of other text."""
    return Column(printable(header), [*map(write, values)], "name")


def numbers(header: object, values: Iterable[Any], write: Callable[..., str] = number) -> Column:
    """Make a column of numbers."""
    return Column(printable(header), [*map(write, values)])


@dataclass(frozen=True, eq=False)
class Table:
    """Columns, the first of which names the rows."""

    columns: Sequence[Column]
    shades: np.ndarray | None = None  # of a matrix: each number's tint, from 0 to 1
    may_split: bool = False  # whether a terminal gets it in parts if it is too wide

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """The header, and then each row's cells."""
        return list(zip(*([header, *cells] for header, cells, _ in self.columns), strict=True))

    def narrow(self) -> list["Table"]:
        """Fit a wide table to a page: turn a few long rows into columns, or else split it."""
        first, *others = self.columns
        if len(first.cells) <= MOST_SIDE_BY_SIDE and len(first.cells) < len(others):
            headers, *rows = (Column(row[0], row[1:]) for row in self.rows)
            return [Table([headers._replace(kind="name"), *rows])]
        widths = [max(map(len, [header, *cells])) + 2 for header, cells, _ in others]
        part = np.cumsum(widths) // WIDTH
        return [Table([first, *compress(others, part == k)]) for k in np.unique(part)]


class Figure(NamedTuple):
    """A plot as a PNG file."""

    caption: str
    png: bytes
    wide: bool


class Verbatim(str):
    """A note with users' labels in it, which `Document.reworded` leaves alone."""


@dataclass(frozen=True)
class Section:
    """A part of a document, laid out in the order of these fields."""

    heading: str = ""
    tables: Sequence[Table] = ()
    legend: Sequence[str] = ()  # the sentences of one paragraph, on how to read the tables
    notes: Sequence[str] = ()  # a paragraph each
    findings: Sequence[tuple[Sequence[Label], Finding]] = ()  # each after the models it is about
    figures: Sequence[Figure] = ()

    @property
    def checks(self) -> Iterator[Finding]:
        """The findings, with the names of their models worked into the messages."""
        for models, finding in self.findings:
            first = f"{models[0]}: " if models else ""
            also = f" The same goes for {listed(models[1:])}." if models[1:] else ""
            yield replace(finding, message=first + finding.message + also)

    def reworded(self, reword: Callable[[str], str]) -> "Section":
        """Pass the notes and findings through a function."""
        notes = [note if isinstance(note, Verbatim) else reword(note) for note in self.notes]
        findings = [
            (models, replace(found, message=reword(found.message), advice=reword(found.advice)))
            for models, found in self.findings
        ]
        return replace(self, notes=notes, findings=findings)


class Cover(NamedTuple):
    """What a page shows above its sections, and the provenance below them."""

    partial: bool
    headlines: Mapping[str, str]  # by name, as in "0.76 (0.63 to 0.85)"
    facts: Mapping[str, str]
    provenance: Mapping[Label, Mapping[str, Any]]  # by model


@dataclass(frozen=True, eq=False)
class Document:
    """A report. It holds users' text as it is, and each layout escapes that in its own way."""

    title: str
    sections: Sequence[Section]
    subtitle: str = ""
    cover: Cover | None = None  # for a page
    notes: Sequence[str] = ()  # for a page: the user's own
    values: Mapping[str, Any] = field(default_factory=dict)  # for JSON: the unrounded numbers
    models: Mapping[Label, "Document"] = field(default_factory=dict)  # for a comparison's JSON

    def reworded(self, reword: Callable[[str], str]) -> "Document":
        """Pass the notes and findings through a function, such as to give advice in other terms.

        It never sees titles, tables, legends, the names of models or the user's own notes.
        """
        sections = [section.reworded(reword) for section in self.sections]
        models = {name: model.reworded(reword) for name, model in self.models.items()}
        return replace(self, sections=sections, models=models)
