"""On PYTHONPATH, it has the decoder crash or hang on files named so, while the file in FAULTS_WHILE exists."""

import os
import signal
import time
from pathlib import Path

import av

opened = av.open


def faulty(file, *arguments, **options):
    name = Path(str(file)).name if Path(os.environ["FAULTS_WHILE"]).exists() else ""
    if name.startswith("crash"):
        os.kill(os.getpid(), signal.SIGKILL)
    if name.startswith("hang"):
        time.sleep(3600)
    return opened(file, *arguments, **options)


av.open = faulty
