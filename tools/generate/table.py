"""The op table, as ListOps reports it."""

from __future__ import annotations

from typing import NamedTuple

NOTICE = "Written by `./dev generate`. Do not edit."


class Parameter(NamedTuple):
    name: str
    type: str  # A ParameterType, in lower case and without its prefix.
    default: str
    optional: bool
    keyword_only: bool


class Op(NamedTuple):
    name: str
    summary: str
    parameters: list[Parameter]
    in_place: bool
    variadic: bool
    results: list[str]  # Their names, or "*" for a list, or "?".
    data_dependent: bool
    view: bool
    random: bool
    uses_other_tensors: bool

    @property
    def plain(self) -> bool:
        """Whether a wrapper needs nothing but this row."""
        return not self.variadic or bool(self.results)

    @property
    def named(self) -> bool:
        return len(self.results) > 1
