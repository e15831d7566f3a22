"""A configured method, and one person's learner under it. Nothing here imports Lightning."""
