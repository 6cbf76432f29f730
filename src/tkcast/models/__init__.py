"""The contender interface, each contender, and the fitted model that wraps one."""
