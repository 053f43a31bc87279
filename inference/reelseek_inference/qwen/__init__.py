"""Qwen2-VL and Qwen3-VL as embedders: texts, pictures and clips in one space."""
