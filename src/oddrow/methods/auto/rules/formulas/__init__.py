"""The search for sums, products and rates."""
