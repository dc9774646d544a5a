"""How the segmenter that comes with the package is made. No `run` needs any of this."""
