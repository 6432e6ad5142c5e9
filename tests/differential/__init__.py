"""Random graphs. For more of them: `tools/dev differential FIRST_SEED COUNT`."""
