"""The rival in benchmarks.throughput: a plain FastAPI route over stock transformers and Milvus.

python -m benchmarks.stock_api MILVUS_URI COLLECTION

It returns Milvus's ten nearest segments as they are, so it reads no catalog and does no exact scoring.
"""

import json
import socket
import sys

import torch
import uvicorn
from fastapi import FastAPI
from pymilvus import MilvusClient
from transformers import AutoModel, AutoTokenizer

from reelseek.settings import DEFAULT_VISUAL_MODEL


def create_app(uri: str, collection: str) -> FastAPI:
    model, tokenizer = (kind.from_pretrained(DEFAULT_VISUAL_MODEL) for kind in (AutoModel, AutoTokenizer))
    milvus, app = MilvusClient(uri), FastAPI()

    @app.post("/v1/search")
    def search(body: dict[str, str]) -> dict:
        text = body["query"].lower()
        tokens = tokenizer(text, padding="max_length", max_length=64, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            vector = torch.nn.functional.normalize(model.text_model(tokens.input_ids).pooler_output)
        options = {"search_params": {"params": {"ef": 64}}, "consistency_level": "Bounded"}
        (hits,) = milvus.search(collection, vector.tolist(), limit=10, output_fields=["video"], **options)
        return {"results": [{"video_id": hit["entity"]["video"], "score": hit["distance"]} for hit in hits]}

    return app


if __name__ == "__main__":
    app = create_app(*sys.argv[1:])
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(json.dumps({"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}), flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
