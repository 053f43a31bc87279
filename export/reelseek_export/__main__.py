"""python -m reelseek_export MODEL OUT"""

import json
import logging
import sys
import warnings
from pathlib import Path

from reelseek_export.checkpoint import ExportError, fetch
from reelseek_inference.prepared import FAILURE


def export(model: str, out: Path) -> None:
    checkpoint = fetch(model)
    print(f"Preparing {model} for this machine. This happens once.", file=sys.stderr)

    import nncf
    import torch
    import transformers

    from reelseek_export import sentences, siglip, whisper

    torch.set_grad_enabled(False)
    nncf.set_log_level(logging.ERROR)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    exporters = {"siglip": siglip, "whisper": whisper, "bert": sentences, "xlm-roberta": sentences}
    kind = json.loads((checkpoint / "config.json").read_bytes()).get("model_type")
    if kind not in exporters:
        raise ExportError(f"{model} is a {kind!r} model; the kinds that can be run are {', '.join(exporters)}.")
    exporters[kind].export(checkpoint, out).write(out)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # tracing warns of each Python branch; the parity check is the judge
    try:
        export(sys.argv[1], Path(sys.argv[2]))
    except ExportError as error:
        (Path(sys.argv[2]) / FAILURE).write_text(str(error), encoding="utf-8")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
