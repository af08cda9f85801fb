"""Read a trace back from lesson 22's collector, and draw it."""
