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
