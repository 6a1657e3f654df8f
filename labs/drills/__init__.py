"""Seeded incidents, and the drills that are made of them.

See docs/internals/incidents.md and docs/guides/drills.md.
"""


class DrillError(Exception):
    """A step cannot be taken, or a file cannot be used. The message says why, for its user."""
