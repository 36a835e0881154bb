"""From a lab's files to one canonical table."""
