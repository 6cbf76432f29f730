"""Contenders that are fitted afresh in each window, to that series alone."""
