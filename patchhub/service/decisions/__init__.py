"""What a person decides about a proposal or a conflict."""
