"""The workings of `fedss.Analyst`, which sends rows. Nothing that a site runs imports this."""
