"""The functions and methods that take more than a row of the op table."""
