"""The learner under a Lightning Trainer."""
