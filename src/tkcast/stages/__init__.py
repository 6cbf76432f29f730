"""The stages of a fit, each defined once for Python, DVC and Prefect."""
