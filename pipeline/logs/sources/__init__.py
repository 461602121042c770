"""Databases, folders and buckets, read a little at a time: each gives what it has gained since a position."""
