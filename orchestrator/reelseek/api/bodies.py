"""What requests may hold."""

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from reelseek.retrieval.query import MAX_TOP_K, GroupBy, Query
from reelseek.types import Filter


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class FilterBody(_Body):
    folders: list[str] = Field(default=[], max_length=100)
    language: str | None = None
    min_duration_s: float | None = None
    max_duration_s: float | None = None
    metadata: dict[str, str | int | float | list[str | int | float]] = Field(default={}, max_length=100)


class SearchBody(_Body):
    query: str | None = None
    image: Base64Bytes | None = None
    top_k: int = Field(default=10, ge=1, le=MAX_TOP_K)
    group_by: GroupBy = "video"
    channels: list[str] | None = None
    weights: dict[str, float] | None = None
    video_ids: list[str] | None = Field(default=None, max_length=10_000)
    filter: FilterBody | None = None
    rerank: bool | None = None

    def as_query(self) -> Query:
        options = {name: value for name, value in self if value is not None and name not in ("query", "filter")}
        return Query(self.query or "", **options, filter=Filter(**vars(self.filter)) if self.filter else Filter())


class ChatBody(_Body):
    message: str
    thread_id: str | None = None
    video_ids: list[str] | None = None
    stream: bool | None = None
