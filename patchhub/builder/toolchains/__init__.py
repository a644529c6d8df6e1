"""From values of the axes to locked, cached and shared packages."""
