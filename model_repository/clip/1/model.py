import numpy as np

from reelseek_inference.triton.footage import answer_plans
from reelseek_inference.triton.model import Model, strings


class TritonPythonModel(Model):
    def warm_up(self):
        self.run(np.zeros((1, self.card.image_side, self.card.image_side, 3), np.uint8))

    def run(self, pixels=None, plan=None, frames=None, chunks=None, text=None):
        if text is not None:
            return {"vector": self.network.embed_passages(strings(text))}
        if plan is not None:
            return answer_plans(self.network, self.card.runtime, plan, frames, chunks)
        return {"vector": self.network.embed_images(pixels)}
