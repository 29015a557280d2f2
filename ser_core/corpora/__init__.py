"""Corpus loading: published layouts, labeled directories, tables, archives and downloads."""
