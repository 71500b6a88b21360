"""Programs that are copied into an export. They use the standard library alone."""
