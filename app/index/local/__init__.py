"""The index in this process: segments in memory and on disk, with FAISS as their prefilter."""
