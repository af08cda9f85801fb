"""Jobs of several steps and routes, to try on any model. They are judged by what the tools did."""
