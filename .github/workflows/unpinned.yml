# Runs the course on the newest release of everything, to find rot before learners do.
name: unpinned

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  newest-sdks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: pip install uv
      - name: Move every pin to its newest release
        run: |
          uv pip compile --quiet --universal --python-version 3.15 --no-annotate --upgrade requirements.in -o requirements.txt
          git diff --unified=0 requirements.txt
      - run: uv run pytest
