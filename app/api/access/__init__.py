"""What a request passes before its route runs: its key, its origin, the load, and the limits on its body."""
