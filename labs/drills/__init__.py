"""Seeded incidents: small services in C, each with one fault or none. See docs/incidents.md."""
