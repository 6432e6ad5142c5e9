"""What `tools/dev` does. `commands`, `environment` and `lint` need only the standard library."""
