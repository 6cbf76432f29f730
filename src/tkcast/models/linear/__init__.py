"""The ridge regression on the look-back: a contender, and where Time-TK starts from."""
