"""Measures Pith beside other runtimes. See docs/performance.md."""
