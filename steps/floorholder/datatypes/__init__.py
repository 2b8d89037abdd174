"""The values that stages exchange and return."""
