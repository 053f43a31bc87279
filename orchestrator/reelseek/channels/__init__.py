"""A file for each channel: media in, timed evidence out."""
