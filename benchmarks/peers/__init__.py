"""Other forecasters. They run in their own environment, and import nothing of tkcast."""
