"""Model folders, the backbone, runtimes and the token segmenter."""
