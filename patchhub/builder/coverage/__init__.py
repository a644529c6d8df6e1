"""Which of a patch's lines a compiler or a set-up really read."""
