"""What every kernel stands on: compilation and its cache, vectors, threads, progress and the array boundary."""
