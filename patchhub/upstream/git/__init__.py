"""Git repositories and their mirrors. No other package runs git."""
