"""How long the everyday commands take, from a new process: python -m benchmarks.commands"""

import tempfile
from pathlib import Path

from benchmarks.measure import heading, median_s, reelseek, seconds
from examples.studio import boat, film, write

FILES = 1000

if __name__ == "__main__":
    heading("reelseek")
    with tempfile.TemporaryDirectory() as work:
        videos, library = Path(work, "videos"), ("--library", Path(work, "library"))
        frames = list(film((boat, 0.25)))
        for number in range(FILES):
            clip = write(videos / f"{number // 100}/harbour day {number}.mp4", frames, tags={"comment": str(number)})
            clip.with_suffix(".srt").write_text(
                f"1\n00:00:00,000 --> 00:00:00,250\nBoat {number} leaves the harbour.\n"
            )
        print(f"index {FILES} new files: {seconds(lambda: reelseek('index', videos, *library)):.1f} s")
        commands = {
            f"index {FILES} unchanged files": ("index", videos, *library),
            "--help": ("--help",),
            "list": ("list", *library),
            "cold search, all channels": ("search", "a boat sets sail", *library),
        }
        for name, words in commands.items():
            print(f"{name}: {median_s([lambda words=words: reelseek(*words)] * 5):.2f} s")
