"""Looks after the store's folder: its size, its cache, its backups and its temporary folders."""
