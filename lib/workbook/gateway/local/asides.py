"""Short questions put to the model outside the conversation, where it answers them better."""

import re
import shlex
from typing import Any

from workbook.gateway.conversation import Conversation, CutOff
from workbook.gateway.local.doubts import mentions
from workbook.gateway.local.engine import Engine, Messages, one_of
from workbook.gateway.local.steps import Step

NEAREST_TOOL = 'Do not plan yet. Which of your tools is made for this request: "{}" Give its name.'
IS_ITS_JOB = (
    "Is the request the kind of job that the service is for? Answer Yes or No.\n\n"
    "Service: {job}\nRequest: {request}"
)
WHICH_VALUE = "Tool: {tool}\nRequest: {request}\nWhich {name} does the request need?"
FIX_QUOTES = (
    "This bash command fails, because its quotes do not match:\n\n{}\n\nWrite it correctly."
)
GIVES_AN_EXAMPLE = re.compile(r"\b(such as|like|for example|e\.g\.)[ ,]", re.IGNORECASE)


def overlooked_step(
    engine: Engine, earlier: Messages, request: str, instruction: str, steps: dict[str, Step]
) -> str | None:
    """The step that the model left out because it could do the job itself."""
    name, *others = steps
    if others:
        asked = [*earlier, {"role": "user", "content": NEAREST_TOOL.format(request)}]
        name = "".join(engine.write(asked, "", grammar=f"root ::= {one_of(list(steps))}"))
    job = steps[name].description
    if not steps[name].fixed and name in instruction:  # which then says what it is for
        job += f"\n{instruction}"
    question = IS_ITS_JOB.format(request=request, job=job)
    return name if _ask(engine, question, "", grammar='root ::= "Yes" | "No"') == "Yes" else None


def checked_value(
    engine: Engine, conversation: Conversation, step: Step, request: str, name: str, value: Any
) -> Any:
    """An argument, asked for again if it is of a kind that a long prompt gets wrong."""
    if not isinstance(value, str):
        return value
    schema = step.parameters["properties"].get(name, {})
    about = f"{step.description} {schema.get('description', '')}".strip()
    if step.is_shell and not _quotes_close(value):
        fixed = _ask(engine, FIX_QUOTES.format(value), "```bash\n", stop=["```"]).strip()
        # Closing a quote at the very end would turn `> file` into text, and hide the fault.
        ends_alike = fixed.split()[-1:] == value.split()[-1:]
        return fixed if ends_alike and _quotes_close(fixed) else value
    is_a_code = re.fullmatch(r"\S{2,40}", value) and "enum" not in schema
    known = conversation["system"], conversation["turns"]
    if is_a_code and GIVES_AN_EXAMPLE.search(about) and not mentions(known, value):
        # It tends to copy the example, or half of it.
        question = WHICH_VALUE.format(tool=about, request=request, name=name)
        start, word = f'The {name} for this request is "', r'root ::= [^"\n]{1,60} "\""'
        return _ask(engine, question, start, grammar=word).rstrip('".') or value
    return value


def _ask(engine: Engine, question: str, start: str, **limits: Any) -> str:
    try:
        return "".join(engine.write([{"role": "user", "content": question}], start, **limits))
    except CutOff:
        return ""


def _quotes_close(command: str) -> bool:
    if "<<" in command:  # a here-document's text may have any quotes
        return True
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return False
    return True
