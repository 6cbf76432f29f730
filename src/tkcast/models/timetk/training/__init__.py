"""Training networks, and fine-tuning their adapters."""
