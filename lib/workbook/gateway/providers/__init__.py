"""Models that run elsewhere: Gemini, OpenAI-compatible endpoints, Anthropic and Ollama."""
