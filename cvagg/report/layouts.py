"""A `Document` as text, Markdown, JSON or HTML. In each, users' text stays text."""

import base64
import json
import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from .cells import LONGEST_SENTENCE, printable
from .document import WIDTH, Document, Table

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|^[#+>=-](?!\d)|:(?=//)")
_one_line = partial(printable, most=LONGEST_SENTENCE)


class Printed(ABC):
    """Base of what prints as text, and shows as HTML in a notebook."""

    @abstractmethod
    def _printout(self) -> Document: ...

    @cached_property
    def _document(self) -> Document:
        return self._printout()  # a notebook asks for both forms

    def __repr__(self) -> str:
        return as_text(self._document)

    def _repr_html_(self) -> str:
        return as_html(self._document)


def as_text(document: Document) -> str:
    """Lay out aligned text for a terminal."""
    blocks = [_paragraphs([document.title, document.subtitle])]
    for section in document.sections:
        checks = _paragraphs(section.checks, bullet="- ")
        body = [
            *map(_text_table, section.tables),
            _paragraphs(section.legend),
            _paragraphs(section.notes),
            f"Checks\n{checks}" if checks else "",
        ]
        blocks.append(_joined([_one_line(section.heading), _joined(body)], "\n"))
    return _joined(blocks)


def _paragraphs(lines: Iterable[object], bullet: str = "") -> str:
    """Wrap each line to the terminal's usual width."""
    wrapper = textwrap.TextWrapper(WIDTH, bullet, " " * len(bullet), break_on_hyphens=False)
    return _joined((wrapper.fill(_one_line(line)) for line in lines), "\n")


def _text_table(table: Table) -> str:
    """Align a table with long names cut short, in parts if it is too wide."""
    header, *body = table.rows
    rows = [[printable(cell, 40 if table.shades is None else 16) for cell in header]]
    rows += [[printable(cell, 40) for cell in row] for row in body]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows]
    if table.may_split and len(lines[0].rstrip()) > WIDTH:
        return _joined(map(_text_table, table.narrow()))
    return "\n".join(map(str.rstrip, lines))


def _joined(blocks: Iterable[str], separator: str = "\n\n") -> str:
    return separator.join(filter(None, blocks))


def as_markdown(document: Document) -> str:
    """Lay out Markdown."""
    blocks = [f"**{_escaped(document.title)}**", _escaped(document.subtitle)]
    for section in document.sections:
        blocks += [
            _escaped(section.heading),
            *map(_markdown_table, section.tables),
            _escaped(" ".join(section.legend)),
            "\n".join(f"- {_escaped(line)}" for line in [*section.notes, *section.checks]),
        ]
    return _joined(blocks)


def _markdown_table(table: Table) -> str:
    header, *body = (f"| {' | '.join(map(_escaped, row))} |" for row in table.rows)
    alignment = "|".join("---" if column.kind == "name" else "--:" for column in table.columns)
    return "\n".join([header, f"|{alignment}|", *body])


def _escaped(value: object) -> str:
    """Write a value on one line, with whatever Markdown would act on escaped."""
    return _MARKUP.sub(r"\\\g<0>", _one_line(value).strip())


def as_json(document: Document, **more: object) -> str:
    """Lay out strict JSON, with any further keys. NaN and infinity become null, and dates text."""
    return json.dumps(_plain(_fields(document) | more), indent=2, allow_nan=False)


def _fields(document: Document) -> dict[str, Any]:
    fields = {**document.values, "notes": [n for s in document.sections for n in s.notes]}
    if document.models:  # each lists its own findings
        return fields | {"models": {name: _fields(own) for name, own in document.models.items()}}
    return fields | {"checks": [asdict(f) for s in document.sections for f in s.checks]}


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.number | np.bool_):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)


def as_html(document: Document) -> str:
    """Lay out a page that needs no other file or, without a cover, a fragment for a notebook."""
    html = _template("page.html" if document.cover else "notebook.html").render(document=document)
    return html.encode(errors="xmlcharrefreplace").decode()  # UTF-8 has no lone surrogates


@cache
def _template(name: str) -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # the command seldom needs it

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(printable=_one_line, base64=lambda b: base64.b64encode(b).decode())
    return environment.get_template(name)
