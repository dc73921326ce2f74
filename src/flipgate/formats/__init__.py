"""Importers: one module per outside format, each giving traces."""
