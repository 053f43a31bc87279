"""The console that progress is drawn on. Displays that share it stack, and do not overwrite each other."""

from rich.console import Console

STDERR = Console(stderr=True)
