import numpy as np

from reelseek_inference.prepared import REFERENCE
from reelseek_inference.triton.model import Model, strings


class TritonPythonModel(Model):
    bulk = False

    def warm_up(self):
        self.network.embed_texts(["ready"])
        if side := self.card.image_side:
            self.network.embed_images(np.zeros((1, side, side, 3), np.uint8))

    def run(self, text=None, pixels=None, send_reference=None):
        if send_reference is not None:
            return {"reference": np.tile(np.fromfile(self.folder / REFERENCE, np.uint8), (len(send_reference), 1))}
        if pixels is not None:
            return {"vector": self.network.embed_images(pixels)}
        return {"vector": self.network.embed_texts(strings(text))}
