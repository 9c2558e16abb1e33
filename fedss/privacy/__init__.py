"""Clipping, noise, accounting and masks: all that stands between a site's rows and the wire."""
