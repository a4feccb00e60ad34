"""Small pieces of text for people."""
