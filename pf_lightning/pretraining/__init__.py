"""Supervised training of an encoder on a generic food collection."""
