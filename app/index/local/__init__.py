"""The index in this process: segments of rows, with FAISS as their prefilter."""
