"""The daily routine: a forecast for one local day, by a deadline, whatever has gone wrong."""
