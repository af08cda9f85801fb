"""The model: a loopback server that speaks Gemini's API for whoever WORKBOOK_MODEL names."""
