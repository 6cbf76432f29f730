"""The Ray cluster in RAY_ADDRESS, which tkcast never starts itself."""
