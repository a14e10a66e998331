"""Dtypes, devices, exception classes and op rows. Nothing here talks to a daemon."""
