"""Conformance checks that a plugin's author, or its user, can run in one line."""
