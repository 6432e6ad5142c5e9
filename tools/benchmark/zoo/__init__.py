"""The benchmark's models, each fetched or exported as its users would."""
