"""`workbook app`: the Streamlit chat, with the chosen model."""

from workbook import course
from workbook.cli import run


def main() -> None:
    run.main(str(course.root() / "servers" / "apps" / "chat_app.py"), [])
