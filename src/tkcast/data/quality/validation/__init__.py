"""The gate that a table passes before a run, and a batch before it is ingested."""

import os

# Before Great Expectations is imported, also where only the library is used.
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
