import numpy as np

from reelseek_inference.triton.model import Model


class TritonPythonModel(Model):
    def warm_up(self):
        self.run(np.zeros((1, self.card.audio_rate), np.float32))

    def run(self, audio):
        return {"vector": self.network.embed_sounds(audio)}
