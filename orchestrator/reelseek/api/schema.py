"""What the OpenAPI document needs beyond what FastAPI reads from the routes."""

from typing import Any

from pydantic import TypeAdapter

from reelseek.api.problems import PROBLEM, Problem, document
from reelseek.replies import Citation, Reply, Result, Usage
from reelseek.types import Evidence, Hit, Job, Line, Report, Results, Video
from reelseek.wire import Transcript

_ID, _PATH, _TITLE = "9f2c41d07be3a5586c1e40a7d3b9f012", "/videos/meeting.mp4", "Annual review"
_SAID = "Next spring we will open a bakery in the harbour."
_HIT = Hit(7, 10.2, _ID, _PATH, _TITLE, 0.98, [Evidence(7, 10.2, "speech", 0.98, _SAID)])
_CITED = Citation(7, 10.2, _ID, _PATH, _TITLE, _SAID)
_EXAMPLES = (
    Results([_HIT], confident=True, degraded=[]),
    Video(_ID, _PATH, _TITLE, 12, 480, 270, {"speech": "done"}, "en", {"title": _TITLE}, [_PATH], {}),
    Transcript([Line(7, 10.2, _SAID)]),
    Job(_ID[::-1], "done", _PATH, _ID, None, 1, Report(1, 0, []), None, "2027-01-04T09:30:00.000+00:00"),
    Reply(_ID[::-1], "search", f"{_SAID} [1]", [Result(**vars(_HIT), summary=_SAID)], [_CITED], True, [], Usage()),
    document(404, "no video has that id."),
)


def complete(schema: dict[str, Any]) -> None:
    """Every error is a problem document, and a key may be needed."""
    components = schema["components"]
    components["schemas"]["Problem"] = TypeAdapter(Problem).json_schema()
    del components["schemas"]["HTTPValidationError"], components["schemas"]["ValidationError"]
    for example in _EXAMPLES:
        written = TypeAdapter(type(example)).dump_python(example, mode="json")
        components["schemas"][type(example).__name__]["examples"] = [written]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"key": []}, {}]
    content = {PROBLEM: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    errors = {"4XX": "The request is wrong, refused or past a limit.", "5XX": "A model or a store cannot be used now."}
    for operations in schema["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {code: {"description": text, "content": content} for code, text in errors.items()}
