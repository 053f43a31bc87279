"""Indexing that goes on unattended: a server's jobs, and watched folders."""
