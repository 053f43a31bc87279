from reelseek_inference.triton.model import Model, strings


class TritonPythonModel(Model):
    def warm_up(self):
        self.network.embed_texts(["ready"])

    def run(self, text):
        return {"vector": self.network.embed_passages(strings(text))}
