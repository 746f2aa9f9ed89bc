"""What each column is, and the matrix of values that a method sees."""
