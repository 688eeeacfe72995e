"""PDF, Office, HTML and mail files as Markdown."""
