"""Get the course into a learner's folder, and upgrade it there."""
