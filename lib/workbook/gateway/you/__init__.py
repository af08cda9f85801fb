"""You are the model: a person sees what a model would see, and takes its turn."""
