"""What is shown of a recording, a campaign and its findings: as text, JSON and HTML."""
