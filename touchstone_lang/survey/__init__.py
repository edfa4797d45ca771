"""From recorded episodes to a spec. A generated simulator imports this package, so this file loads nothing."""
