"""Density models for pseudo-counts."""
