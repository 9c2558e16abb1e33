"""The analyses, a folder for each kind of question, and the runner that takes them in turn."""
