"""What every use case needs: the hub, the caller, inputs and views."""
