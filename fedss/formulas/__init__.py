"""The one grammar: model terms, conditions and derived columns. Text is parsed, never run."""
