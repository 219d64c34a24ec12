"""The `[output]` table."""

from typing import Annotated

from pydantic import Field

from ..physics.components import Component
from .table import ONE_OR_MANY, CaseTable, build_name_validator
from .units import Frequency, Length

MAX_FIELDS = 100


class Output(CaseTable):
    components: Annotated[
        tuple[Annotated[Component, build_name_validator(*Component)], ...], Field(min_length=1), ONE_OR_MANY
    ] = (Component.LONGITUDINAL,)
    observe: Annotated[str, build_name_validator("centre", "average", aliases={"center": "centre"})] = (
        "centre"
    )
    length: Length = 1.0
    fields: Annotated[tuple[Frequency, ...], Field(max_length=MAX_FIELDS), ONE_OR_MANY] = ()
