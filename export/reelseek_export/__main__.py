"""python -m reelseek_export MODEL OUT RUNTIME"""

import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

from reelseek_export.checkpoint import ExportError, fetch
from reelseek_inference.prepared import DOWNLOADED, FAILURE, Card


def export(model: str, out: Path, runtime: str) -> None:
    checkpoint = fetch(model, lambda done_bytes, total_bytes: print(DOWNLOADED, done_bytes, total_bytes, flush=True))

    import torch

    from reelseek_export import clap, qwen, sentences, siglip, whisper

    torch.set_grad_enabled(False)
    exporters: dict[str, Callable[[], Card]] = {
        "siglip": lambda: siglip.export(checkpoint, out, runtime),
        "clap": lambda: clap.export(checkpoint, out),
        "whisper": lambda: whisper.export(checkpoint, out, runtime),
        **dict.fromkeys(("bert", "xlm-roberta"), lambda: sentences.export(checkpoint, out)),
        **dict.fromkeys(("qwen2_vl", "qwen3_vl"), lambda: qwen.export(model, checkpoint, out, runtime)),
    }
    kind = json.loads((checkpoint / "config.json").read_bytes()).get("model_type")
    if kind not in exporters:
        raise ExportError(f"{model} is a {kind!r} model; the kinds that can be run are {', '.join(exporters)}.")
    exporters[kind]().write(out)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the parity check is the judge
    try:
        export(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
    except ExportError as error:
        (Path(sys.argv[2]) / FAILURE).write_text(str(error), encoding="utf-8")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
