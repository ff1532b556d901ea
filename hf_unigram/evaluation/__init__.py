"""Metrics, cross-checks against other trainers, and reports."""
