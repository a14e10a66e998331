"""A function and a method for each plain op. `./dev generate` writes these modules."""
