"""The catalog: all SQL, and every transaction.

Code outside `store` calls only the functions that take a `Catalog`, each of which is one transaction. A name or a path
that a caller gave is looked up in that caller's `Scope`. A video's `key` is the catalog's own number for it, and comes
only from such a look-up.
"""
