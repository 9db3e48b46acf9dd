"""Text, HTML and pictures of plain columns."""
