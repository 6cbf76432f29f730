"""The contender that is one LightGBM model over every series, origin and step."""
