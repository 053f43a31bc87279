"""Reading media files where they lie, with PyAV."""
