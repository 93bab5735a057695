"""The result of checking a recipe against a schema."""

from __future__ import annotations

import json

from nestwright._apply import ApplyMixin
from nestwright._native import Schema


class Plan(ApplyMixin):
    """A recipe that is bound to one input schema. `Recipe.plan` creates it."""

    __module__ = "nestwright"

    input: Schema
    """The input schema. `apply` raises `DataError` for data with other names or types."""
    output: Schema
    """The output schema."""
    notes: list[dict[str, str]]
    """The decisions of the planner: fields that were `dropped` or `filled`, and metadata keys that were removed."""

    def __init__(self, recipe: ApplyMixin, schema: Schema) -> None:
        self._recipe = recipe
        self.input = schema
        self._applier, self.output, notes_json = recipe._applier.bind_schema(schema)
        self.notes = json.loads(notes_json)

    def __reduce__(self) -> tuple[type[Plan], tuple[ApplyMixin, Schema]]:
        return Plan, (self._recipe, self.input)

    def __repr__(self) -> str:
        return f"Plan of {self._recipe!r}\ninput: {self.input}\noutput: {self.output}"
