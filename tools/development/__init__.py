"""What `tools/dev` does. Only `demo` needs more than the standard library."""
