"""The promise that what worked with a release keeps working."""
