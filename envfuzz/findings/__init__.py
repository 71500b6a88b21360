"""Confirming, deduplicating, describing, minimising, exporting and verifying findings."""
