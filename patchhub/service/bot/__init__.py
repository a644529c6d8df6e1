"""The bot: it proposes bumps and decisions to packaging repositories, as commits and pull requests."""
