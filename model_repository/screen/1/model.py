import json

import numpy as np

from reelseek_inference.ocr import Ocr
from reelseek_inference.triton.model import Model


class TritonPythonModel(Model):
    def warm_up(self):
        self._ocr = Ocr()

    def run(self, picture, boxes=None):
        if boxes is None:
            return {"corners": self._ocr.find_text(picture)}
        return {"read": np.array([json.dumps(self._ocr.read_text(picture, boxes)).encode()], object)}
