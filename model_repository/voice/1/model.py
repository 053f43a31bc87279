import numpy as np

from reelseek_inference.arrays import RATE
from reelseek_inference.triton.model import Model
from reelseek_inference.voice import find_speech


class TritonPythonModel(Model):
    def warm_up(self):
        self.run(np.zeros(RATE, np.float32))

    def run(self, audio):
        return {"stretches": find_speech(audio)}
