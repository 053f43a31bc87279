"""The vector indexes, which follow the catalog through its outbox."""
