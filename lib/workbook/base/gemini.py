"""What the gateway and the hosts both assume of Gemini."""

DEFAULT_MODEL = "gemini-flash-latest"
RETRIES = 3
LONGEST_WAIT = 65.0  # a per-minute quota is worth waiting for, and a daily one is not
