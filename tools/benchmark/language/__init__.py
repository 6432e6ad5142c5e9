"""Measures a language model in Pith beside the same one in llama.cpp."""
