"""Seeded incidents (docs/incidents.md), and the drills that are made of them (docs/drills.md)."""


class DrillError(Exception):
    """A step cannot be taken, or a file cannot be used. The message says why, for its user."""
