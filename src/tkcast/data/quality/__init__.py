"""Which values can be trusted, and the repairs that a look-back gets."""
