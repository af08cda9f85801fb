"""What every layer may use: the course's folders, secrets, settings and held blocks."""
