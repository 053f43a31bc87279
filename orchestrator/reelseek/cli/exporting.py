"""The commands that write models out for other programs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from reelseek.cli import training
from reelseek.cli.options import Folder, Json
from reelseek.cli.output import say, say_json, warn
from reelseek.errors import UsageError

app = Typer(
    help="Train and merge models, and write them out for a server.", no_args_is_help=True, rich_markup_mode=None
)
app.command()(training.finetune)
app.command()(training.merge)


@app.command()
def repository(
    target: Annotated[Path, Argument(metavar="DIR", help="Models that are there already are kept.")],
    models: Annotated[
        list[str] | None,
        Option("--model", metavar="NAME", help="May be repeated. Default: the library's, or the settings'."),
    ] = None,
    runtime: Annotated[str | None, Option(metavar="NAME", help="auto, openvino, torch, onnx or tensorrt.")] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Write a model repository for Triton."""
    from reelseek.engine import repository
    from reelseek.engine.local import LocalEngine
    from reelseek.settings import load_settings
    from reelseek.store.opening import with_recipe

    settings, target = load_settings(library=folder, runtime=runtime), target.expanduser().absolute()
    if not all(model.strip() for model in models or ()):
        raise UsageError("--model is empty. Give a name on Hugging Face, or a folder.")
    if target.exists() and not target.is_dir():
        raise UsageError(f"{target} is a file. Name a folder for the repository.")
    settings = with_recipe(settings)
    engine = LocalEngine(settings.model_cache, runtime=settings.runtime)
    names = repository.write(target, {engine.describe(m): engine.folder(m) for m in models or settings.models})
    if as_json:
        say_json({"repository": str(target), "models": names})
        return
    for name in names:
        say(name)
    warn(f"Serve them with: tritonserver --model-repository={target} --model-control-mode=explicit --load-model='*'")
