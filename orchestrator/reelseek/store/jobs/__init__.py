"""The queue of jobs, and the uploads that they index."""
