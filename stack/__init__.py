"""Real Triton, Milvus and PostgreSQL without Docker, for development and tests. Linux only."""
