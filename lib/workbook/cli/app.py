"""`workbook app`: the Streamlit chat, with the chosen model."""

from workbook.base import course
from workbook.cli import run


def main() -> None:
    run.main(str(course.materials() / "servers" / "apps" / "chat_app.py"), [])
