"""The wire view: capture what crosses stdio and HTTP, read it back, and draw it."""
