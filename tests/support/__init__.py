"""Mocks and helpers that tests share. No test imports another."""
