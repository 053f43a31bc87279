import numpy as np

from reelseek_inference.triton.model import Model


class TritonPythonModel(Model):
    def warm_up(self):
        self.run(np.zeros((1, self.card.image_side, self.card.image_side, 3), np.uint8))

    def run(self, pixels):
        return {"vector": self.network.embed_images(pixels)}
