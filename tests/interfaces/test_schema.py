"""Generated requests, valid and not, against the server's own OpenAPI document."""

import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema_rs

from tests.interfaces.test_api import serving

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_request_gets_a_server_error_or_a_reply_outside_the_schema(indexed, footage, tmp_path):
    library = shutil.copytree(indexed.settings.library, tmp_path / "library")
    # Every route gets a video that exists, but the one that would delete it.
    (tmp_path / "schemathesis.toml").write_text(f"""
        [[operations]]
        include-path-regex = "video_id"
        exclude-method = "DELETE"
        parameters = {{ "path.video_id" = "{indexed.video(footage / "talks/v2.mp4").video_id}" }}
    """)
    with serving(library, REELSEEK_LOG_LEVEL="error") as client:
        schema = client.get("/openapi.json").json()
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}/openapi.json"]
        command += ["--seed", "1", "--max-examples", "25", "--checks", CHECKS, "--phases", "examples,coverage,fuzzing"]
        done = subprocess.run([*command, "--generation-database", "none"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    shapes = [shape for shape in schema["components"]["schemas"].values() if "examples" in shape]
    assert len(shapes) >= 10
    for shape in shapes:
        for example in shape["examples"]:
            jsonschema_rs.validate(shape | {"components": schema["components"]}, example)
