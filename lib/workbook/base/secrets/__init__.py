"""Recognise credentials, and keep them out of all that is shown or saved."""
