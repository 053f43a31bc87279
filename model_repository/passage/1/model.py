from reelseek_inference.triton.model import Model, strings


class TritonPythonModel(Model):
    def warm_up(self):
        # An encoder of pictures is seldom the one for passages too, so its third copy is loaded only if it is.
        if not self.card.image_side:
            self.network.embed_texts(["ready"])

    def run(self, text):
        return {"vector": self.network.embed_texts(strings(text))}
