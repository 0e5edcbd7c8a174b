"""Procedural text games, each with a plain-text view and a numeric view."""
