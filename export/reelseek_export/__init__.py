"""Turns published checkpoints into the files that `reelseek_inference` runs."""

import reelseek_inference  # noqa: F401  (switches telemetry off before any runtime is imported)
