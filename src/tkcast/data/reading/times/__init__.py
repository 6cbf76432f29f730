"""Time stamps as people write them. A stamp is split into its date, time of day and offset, each read once."""
