"""The vector index in Milvus. Importing any of it imports pymilvus here first, without its side effects."""

import importlib
import logging
import os

# On import, pymilvus copies whatever .env it finds into the environment, where it could set any of our settings.
_SWITCH = "PYTHON_DOTENV_DISABLED"
_before = os.environ.get(_SWITCH)
os.environ[_SWITCH] = "1"
try:
    importlib.import_module("pymilvus")
finally:
    if _before is None:
        del os.environ[_SWITCH]
    else:
        os.environ[_SWITCH] = _before

# It prints each error with a traceback, and then raises it too.
for _name in ("pymilvus", "pymilvus.milvus_client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)
