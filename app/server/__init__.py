"""The processes and sockets of `likelens serve`."""
