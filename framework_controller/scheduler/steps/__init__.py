"""The steps of `schedule`, one in each file."""
