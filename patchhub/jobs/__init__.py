"""Execute runs: their plans, and two executors (durable workers, or inline in one command)."""
