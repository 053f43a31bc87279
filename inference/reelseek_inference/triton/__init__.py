"""What the models in model_repository/ share. It runs inside Triton, whose NumPy may be 1.26."""
