"""All that a site can be asked, and the snapshot that it answers from."""
