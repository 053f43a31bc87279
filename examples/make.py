"""Makes the clips in this folder: python -m examples.make"""

from pathlib import Path

from examples.studio import ball, boat, chart, film, night, snowman, soundtrack, write

HERE = Path(__file__).parent
SUBTITLES = """1
00:00:01,000 --> 00:00:04,000
El invierno llegó temprano este año.

2
00:00:05,000 --> 00:00:08,000
Las escuelas cerraron durante tres días.
"""

if __name__ == "__main__":
    write(HERE / "reel.mp4", film((boat, 6), (ball, 5), (night, 6)))
    narration = {1: "Sales grew in every region last year.", 7: "Next spring we will open a bakery in the harbour."}
    write(HERE / "meeting.mp4", film((chart, 12)), soundtrack(narration, 12), tags={"title": "Annual review"})
    write(HERE / "story.mp4", film((snowman, 9)))
    (HERE / "story.es.srt").write_text(SUBTITLES, encoding="utf-8")
