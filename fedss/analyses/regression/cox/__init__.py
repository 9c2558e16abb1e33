"""Cox regression, which needs no event times. docs/survival.md has the method."""
