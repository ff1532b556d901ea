"""What every layer needs: ragged arrays, the hash table, jit, threads, options and errors."""
