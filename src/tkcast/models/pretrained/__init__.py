"""The contender that is a pretrained Chronos model. It needs the extra `pretrained`."""
