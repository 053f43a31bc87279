"""What requests may hold."""

from typing import Annotated, Any

import fastapi
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, field_validator

from reelseek.retrieval.query import MAX_TOP_K, GroupBy, Query
from reelseek.types import Filter

Limit = Annotated[int, fastapi.Query(ge=1, le=1000)]

_MOST_VALUES = 10_000
_Name = Annotated[str, Field(max_length=4096)]
_Names = Annotated[list[_Name], Field(max_length=100)]
_Ids = Annotated[list[_Name], Field(max_length=_MOST_VALUES)]
_Value = _Name | int | float


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def _examples(*examples: dict[str, Any]) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [*examples]})


class FilterBody(_Body):
    collections: _Ids | None = None
    folders: _Names | None = None
    language: _Name | None = None
    min_duration_s: float | None = None
    max_duration_s: float | None = None
    metadata: dict[_Name, _Value | list[_Value]] = Field(default={}, max_length=100)

    @field_validator("metadata")
    @classmethod
    def _bounded(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if sum(len(value) if isinstance(value, list) else 1 for value in fields.values()) > _MOST_VALUES:
            raise ValueError(f"a filter may have {_MOST_VALUES} values in all")
        return fields

    def as_filter(self) -> Filter:
        return Filter(**vars(self))


class SearchBody(_Body):
    model_config = _examples(
        {"query": "a sailing boat", "top_k": 5},
        {"query": "budget cuts", "group_by": "moment", "channels": ["speech"], "filter": {"language": "de"}},
    )

    query: str | None = Field(default=None, max_length=100_000)
    image: Base64Bytes | None = None
    top_k: int = Field(default=10, ge=1, le=MAX_TOP_K)
    group_by: GroupBy = "video"
    channels: _Names | None = None
    weights: dict[_Name, float] | None = Field(default=None, max_length=100)
    video_ids: _Ids | None = None
    filter: FilterBody | None = None
    rerank: bool | None = None

    def as_query(self) -> Query:
        options = {name: value for name, value in self if value is not None and name not in ("query", "filter")}
        return Query(self.query or "", **options, filter=self.filter.as_filter() if self.filter else Filter())


class ChatBody(_Body):
    model_config = _examples({"message": "When does the bakery open?"})

    message: str = Field(max_length=100_000)
    thread_id: str | None = None
    video_ids: _Ids | None = None
    filter: FilterBody | None = None
    stream: bool | None = None


class JobBody(_Body):
    model_config = _examples({"path": "/videos/2026", "channels": ["visual", "speech"]})

    path: _Name
    collection: _Name | None = None
    channels: _Names | None = None


class EditBody(_Body):
    model_config = _examples({"metadata": {"title": "Crossing to Skye", "tags": ["ferry", "scotland"], "year": None}})

    metadata: dict[str, str | bool | int | float | list[str | int | float] | None]
