import numpy as np
import pytest

from examples.studio import RATE, chart, film, write
from reelseek.media.audio import levelled, sound
from reelseek.types import AUDIO_RATE

TONE = 0.5 * np.sin(np.arange(2 * RATE) * 0.2)


@pytest.mark.parametrize("late_s", [0, 7, 50])
def test_late_audio_keeps_its_start_time(tmp_path, late_s):
    path = write(tmp_path / "a.mkv", film((chart, 55), fps=1), TONE, fps=1, audio_start_s=late_s)
    start_s, audio = next(sound(path, block_s=120))
    assert start_s + np.argmax(np.abs(audio) > 0.2) / AUDIO_RATE == pytest.approx(late_s, abs=0.1)


def test_blocks_follow_one_another(tmp_path):
    blocks = list(sound(write(tmp_path / "a.flac", audio=np.tile(TONE, 5)), block_s=3))
    ends_s = [start_s + len(audio) / AUDIO_RATE for start_s, audio in blocks]
    assert [start_s for start_s, _ in blocks] == pytest.approx([0, *ends_s[:-1]])
    assert (len(blocks), ends_s[-1]) == (4, pytest.approx(10, abs=0.01))


def test_a_quiet_passage_is_raised_and_a_loud_one_left():
    loud = np.tile(TONE, 3).astype(np.float32)
    raised = levelled(np.concatenate([loud, loud / 100]))
    assert np.array_equal(raised[:AUDIO_RATE], loud[:AUDIO_RATE])
    assert np.abs(raised[-AUDIO_RATE:]).max() == pytest.approx(0.2, abs=0.01)
