"""The far end of a `reelseek export` command: options in as JSON, and the outcome out through a file."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from reelseek.errors import ReelseekError
from reelseek_export.checkpoint import ExportError


def answer(job: Callable[..., object]) -> None:
    """The arguments are the file to answer in, and the options of `job`."""
    try:
        outcome = {"result": job(**json.loads(sys.argv[2]))}
    except (ExportError, ReelseekError, OSError) as error:
        outcome = {"error": str(error)}
    except KeyboardInterrupt:
        sys.exit(130)
    if "error" in outcome or os.environ.get("RANK", "0") == "0":
        Path(sys.argv[1]).write_text(json.dumps(outcome), encoding="utf-8")
