"""The steps from each catalog format to the next."""
