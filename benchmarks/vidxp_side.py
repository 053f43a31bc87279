"""VidXP's half of `benchmarks.visual`, run by the Python that has it installed.

It indexes the clips named, with its defaults, and prints the seconds. Then it answers each line of JSON on stdin.
Its Python API is used, which is its quickest way in: its commands and its HTTP routes go through a queue of jobs.
"""

import json
import os
import sys
import time
from pathlib import Path

os.environ.update(ANONYMIZED_TELEMETRY="False", HF_HUB_DISABLE_TELEMETRY="1")

from vidxp.application_models import CreateIndexCommand, ImportMediaCommand, PrepareModelsCommand, SearchCommand
from vidxp.composition import create_application
from vidxp.core import runner
from vidxp.settings import VidXPSettings

if __name__ == "__main__":
    work, *clips = map(Path, sys.argv[1:])
    replies, sys.stdout = sys.stdout, sys.stderr
    settings = VidXPSettings(data_dir=work, repository_root=work / "library", model_cache=Path(sys.prefix, "models"))
    application = create_application(settings)
    application.prepare_models(PrepareModelsCommand(modalities=("scene",)))

    def index(clip: Path) -> str:
        media_id = application.import_media(ImportMediaCommand(path=clip)).media_id
        application.create_index(CreateIndexCommand(media_id=media_id, modalities=("scene",)))
        return media_id

    index(Path(__file__).parents[1] / "examples/story.mp4")  # so that nothing that it loads is timed
    application.clear_index()
    # Before each video it checks its installation, which takes longer than indexing one. That is left out.
    runner.require_dependencies = lambda *_, **__: None
    began = time.perf_counter()
    names = {index(clip): clip.name for clip in clips}
    print(time.perf_counter() - began, file=replies, flush=True)
    for line in sys.stdin:
        query, top_k = json.loads(line)
        moments = application.search(SearchCommand(query=query, modalities=("scene",), top_k=top_k)).moments
        print(json.dumps(list(dict.fromkeys(names[moment.media_id] for moment in moments))), file=replies, flush=True)
