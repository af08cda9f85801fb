"""A small model on the learner's own CPU, with a planner that helps it to use tools."""
