"""Which of a view's cases are wanted."""

from typing import Literal, Self

from pydantic import BaseModel, model_validator

Status = Literal["heading", "over", "ok"]


class Filters(BaseModel, frozen=True):
    """A case must pass every kind of filter. It needs all of the influencers, and one of the values of the others."""

    influencer: tuple[str, ...] = ()
    """Each by its key or, as a person would type it, by its label."""
    activity: tuple[str, ...] = ()
    """Last activities."""
    status: tuple[Status, ...] = ()
    label: tuple[str, ...] = ()
    """Predicted classes."""
    attribute: tuple[str, ...] = ()
    value: tuple[str, ...] = ()
    """One for each of `attribute`; empty text stands for a missing value."""
    find: str = ""
    """Part of the case id."""

    @model_validator(mode="after")
    def _pairs_are_whole(self) -> Self:
        if len(self.attribute) != len(self.value):
            raise ValueError("each attribute needs one value")
        return self

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(zip(self.attribute, self.value, strict=True))
