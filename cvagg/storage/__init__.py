"""The result archive and table files."""
