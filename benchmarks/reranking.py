"""Whether a local cross-encoder would improve the order of the top 10, in a library that is already indexed.

python -m benchmarks.reranking LIBRARY QUERIES.jsonl      Rows: {"kind", "query", "file"}
"""

import argparse
import collections
import statistics
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.measure import read_rows
from reelseek import Library

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("queries", type=Path)
    options, right = parser.parse_args(), collections.defaultdict(list)
    model, tokenizer = (kind.from_pretrained(MODEL) for kind in (AutoModelForSequenceClassification, AutoTokenizer))
    with Library(options.library) as library, torch.inference_mode():
        for row in read_rows(options.queries):
            hits = library.search(row["query"]).results
            texts = [" ".join(evidence.text or "" for evidence in hit.evidence).strip() for hit in hits]
            best = hits[0]
            if texts[0]:  # a picture keeps its place, since the cross-encoder cannot judge it
                pairs = tokenizer([row["query"]] * len(hits), texts, padding=True, truncation=True, return_tensors="pt")
                scores = model(**pairs).logits[:, 0].masked_fill(torch.tensor([not text for text in texts]), -99)
                best = hits[scores.argmax()]
            right[row["kind"]].append([hit.path.endswith(row["file"]) for hit in (hits[0], best)])
    for kind, marks in right.items():
        before, after = map(statistics.mean, zip(*marks, strict=True))
        print(f"{kind}: R@1 {before:.3f}, reranked {after:.3f}, on {len(marks)} queries")
