"""From paths to a catalog that is up to date."""
