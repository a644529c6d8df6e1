"""The merge steps, which place each hunk in the new release."""
