"""Judges the Whisper of examples/transcribe.py, at a small size, against the float model."""
