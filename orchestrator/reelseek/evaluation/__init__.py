"""Measuring a library against labelled queries."""
