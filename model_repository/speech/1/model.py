import json

import numpy as np

from reelseek_inference.triton.model import Model, strings


class TritonPythonModel(Model):
    def warm_up(self):
        self._transcribe = self.network.transcribe

    def run(self, audio, lengths, language=None, translate=(False,)):
        windows = np.split(audio, lengths.cumsum()[:-1])
        heard = self._transcribe(windows, None if language is None else strings(language)[0], bool(translate[0]))
        return {"heard": np.array([json.dumps(vars(window)).encode() for window in heard], object)}
