"""The routes of the catalog: listing, reading, editing and deleting videos."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Response

from reelseek.api.bodies import EditBody, Limit
from reelseek.api.guard import Caller
from reelseek.api.problems import json_response
from reelseek.errors import NotFoundError
from reelseek.media.captions import SubtitleFormat, as_subtitles
from reelseek.types import Page, Video
from reelseek.wire import Transcript

_SUBTITLE_TYPES = {"srt": "application/x-subrip", "vtt": "text/vtt"}


async def _only_id(video_id: Annotated[str, Path(examples=["9f2c41d07be3a5586c1e40a7d3b9f012"])]) -> str:
    """`Library` also takes paths, which have no place in a URL."""
    if not (video_id.isascii() and video_id.isalnum() and len(video_id) <= 64):
        raise NotFoundError("no video has that id.")
    return video_id


VideoId = Annotated[str, Depends(_only_id)]


def video_routes() -> APIRouter:
    router = APIRouter(prefix="/v1/videos", tags=["videos"])

    @router.get("", response_model=Page)
    def videos(
        library: Caller, limit: Limit = 1000, cursor: str | None = None, newest: bool = False, failed: bool = False
    ) -> Response:
        """In the order added, or the `newest` first. With `failed`, only those with a channel that failed."""
        return json_response(library.videos(limit=limit, cursor=cursor, newest=newest, failed=failed))

    @router.get("/{video_id}", response_model=Video)
    def video(library: Caller, video_id: VideoId) -> Response:
        return json_response(library.video(video_id))

    @router.patch("/{video_id}", response_model=Video)
    def edit_video(library: Caller, video_id: VideoId, body: EditBody) -> Response:
        """Set some fields of its metadata. Null takes a field away, and the others stay."""
        return json_response(library.edit(video_id, body.metadata))

    @router.delete("/{video_id}", status_code=204)
    def delete_video(library: Caller, video_id: VideoId) -> None:
        """Forget it, with all that was made from it. Its file is deleted only if it was uploaded."""
        library.remove(library.video(video_id).video_id)

    subtitles = {kind: {"schema": {"type": "string"}} for kind in _SUBTITLE_TYPES.values()}

    @router.get("/{video_id}/transcript", response_model=Transcript, responses={200: {"content": subtitles}})
    def transcript(
        library: Caller, video_id: VideoId, english: bool = False, format: Literal["json", SubtitleFormat] = "json"
    ) -> Response:
        lines = library.transcript(video_id, english=english)
        if format == "json":
            return json_response(Transcript(lines))
        return Response(as_subtitles(lines, format), media_type=f"{_SUBTITLE_TYPES[format]}; charset=utf-8")

    return router
