"""Time and peak memory of indexing 1080p video with narration: python -m benchmarks.memory [MINUTES...]"""

import sys
import tempfile
from pathlib import Path

import av

from benchmarks.measure import heading, reelseek, watched
from examples.studio import ball, boat, film, night, snowman, soundtrack, write

NARRATION = [
    "The ferry leaves the harbour at seven every morning.",
    "Passengers should keep their tickets until they arrive.",
    "In winter the crossing takes almost twice as long.",
    "A small cafe on the upper deck sells soup and bread.",
]


def repeated(minute: Path, times: int, out: Path) -> Path:
    with av.open(str(out), "w") as target, av.open(str(minute)) as template:
        streams = [target.add_stream_from_template(stream) for stream in template.streams]
        for turn in range(times):
            with av.open(str(minute)) as source:
                for packet in source.demux():
                    if packet.size and (packet.stream.type == "video" or 0 <= packet.pts * packet.time_base < 59.9):
                        shift = int(60 * turn / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = streams[packet.stream_index]
                        target.mux(packet)
    return out


if __name__ == "__main__":
    heading("av", "openvino", "ctranslate2")
    with tempfile.TemporaryDirectory() as work:
        frames = film((boat, 17), (ball, 13), (night, 15), (snowman, 15), fps=30)
        audio = soundtrack({1 + 5 * at: NARRATION[at % 4] for at in range(11)}, 60)
        minute = write(Path(work, "minute.mp4"), frames, audio, fps=30, size=(1920, 1080), options={"g": "60"})
        reelseek("index", minute, "--library", Path(work, "export"))
        for minutes in map(int, sys.argv[1:] or (6, 60)):
            video = repeated(minute, minutes, Path(work, f"{minutes}.mp4"))
            for channels in ("visual", "description,visual,speech"):
                library = Path(work, f"{minutes}-{channels}")
                took_s, peak_gb = watched("index", video, "--channels", channels, "--library", library)
                print(
                    f"{minutes} min, {channels}: {60 * minutes / took_s:.1f}x real time, {peak_gb:.2f} GB", flush=True
                )
