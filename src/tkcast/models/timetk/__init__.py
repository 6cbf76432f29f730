"""Time-TK: its network, training, LoRA adapter and export."""
