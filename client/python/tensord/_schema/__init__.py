"""The daemon's messages and op table. `./dev generate` writes these modules."""
