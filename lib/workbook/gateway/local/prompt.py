"""What the planner adds to a conversation: its rules, worked examples, and the tools in short."""

import re
from typing import Any

from workbook.gateway.conversation import Part, as_json
from workbook.gateway.local.steps import REPLY, Step
from workbook.gateway.schemas import call_form

RETRY = "That way failed. I will do the whole job another way."
LONGEST_REMINDER = 200
ABOUT_WORDING = re.compile(r"\b(answer|reply|respond|report|talk|speak|be brief)\b", re.IGNORECASE)

# It comes before the agent's own instruction, so llama.cpp reads it once for all agents.
RULES = f"""\
You do jobs with tools. First write a plan: one line for each tool call, and {REPLY} last. \
Do not split what one call can do. \
Never guess an id or a fact that a tool can tell you. You have no clock and no news. \
If one of your tools does a job, always use it, even for a job that you could do yourself. \
Write summaries yourself, with no tool. \
Then do one step at a time. After an error, plan another way.

Examples, with other tools:

User: Book me a seat on the next train to Leeds and text me its platform.
Plan:
- find the next train to Leeds -> find_trains
- book a seat on that train -> book_seat
- text the platform -> send_text
- tell the user -> {REPLY}
Next: find the next train to Leeds -> find_trains {{"to": "Leeds"}}
Result: [{{"train": "T9", "platform": 4}}]
Next: book a seat on that train -> book_seat {{"train": "T9"}}
Result: OK
Next: text the platform -> send_text {{"text": "Platform 4"}}
Result: No output.
Next: tell the user -> {REPLY}
Answer: I booked you a seat on train T9 to Leeds, and texted you that it leaves from platform 4.

User: Read Pat's mail, and put a short summary of it in my diary.
Plan:
- read the mail -> read_mail
- put my own summary in the diary -> write_diary
- tell the user -> {REPLY}
Next: read the mail -> read_mail {{"sender": "Pat"}}
Result: Hi! Sorry for the delay. The hall was taken, so the party is now on Friday.
Next: put my own summary in the diary -> write_diary {{"text": "The party is on Friday."}}
Result: No output.
Next: tell the user -> {REPLY}
Answer: I noted in your diary that the party is on Friday.

User: Why is the sky blue?
Plan:
- explain the colour of the sky -> {REPLY}
Answer: Air scatters blue light more than red.

User: Tell Kim a joke about cats.
Plan:
- tell Kim a joke -> Comic
- tell the user -> {REPLY}
Next: tell Kim a joke -> Comic {{"request": "Tell Kim a joke about cats."}}
Result: Kim, cats hate poker: too many cheetahs.
Next: tell the user -> {REPLY}
Answer: Kim, cats hate poker: too many cheetahs.

User: Is Blue Moon on my playlist? If not, find it and add it.
Plan:
- check the playlist for Blue Moon -> search_playlist
- if it is missing, find the song in the store -> browse_store
- if it is missing, add that song -> add_song
- tell the user -> {REPLY}
Next: check the playlist for Blue Moon -> search_playlist {{"title": "Blue Moon"}}
Result: [{{"title": "Blue Moon"}}]
Seen: Blue Moon is on the playlist.
Next: it is there already, so skip the rest and tell the user -> {REPLY}
Answer: Blue Moon is already on your playlist, so I added nothing.

User: Delete my beach photo.
Plan:
- find the id of the photo -> search_albums
- delete that photo -> delete_photo
- tell the user -> {REPLY}
Next: find the id of the photo -> search_albums {{"name": "beach"}}
Error: no such album
{RETRY}
Plan:
- find the photo with another tool -> list_photos
- delete that photo -> delete_photo
- tell the user -> {REPLY}
Next: find the photo with another tool -> list_photos {{}}
Result: [{{"id": 8, "title": "hills"}}, {{"id": 9, "title": "beach"}}]
Next: delete that photo -> delete_photo {{"id": 9}}
Result: No output.
Next: tell the user -> {REPLY}
Answer: I deleted your beach photo.

User: Good night!
Plan:
- small talk -> {REPLY}
Answer: Good night!

The examples end here. The real user has not seen them.
"""


def system_text(instruction: str, steps: list[Step]) -> str:
    last = f"- General knowledge and small talk, or the end of a job -> {REPLY}"
    listed = "\n".join([*map(_offer, steps), last])
    own = f"\n\n## Your instructions\n\n{instruction}" if instruction else ""
    return f"{RULES}\n## Your tools\n\n{listed}{own}"


def _offer(step: Step) -> str:
    """In the form of a plan's line, so that a job's words lead to the tool that they describe."""
    what = " ".join(step.description.split()).removesuffix(".") or step.name
    return f"- {what} -> {call_form(step.name, step.parameters)}"


def reminder(instruction: str, job: list[Part]) -> str:
    """What the model would have forgotten by the time that it answers."""
    said = instruction.strip().partition("\n\n")[0]
    if len(said) > LONGEST_REMINDER:
        sentences = re.split(r"(?<=[.!?]) |\n", instruction)
        said = ["", *filter(ABOUT_WORDING.search, sentences)][-1][:LONGEST_REMINDER]
    lines = f"\nMy instructions: {' '.join(said.split())}" if said else ""
    last_results = {part["result"]: part.get("value") for part in job if "result" in part}
    if broken := [name for name, value in last_results.items() if failed(value)]:
        lines += (
            f"\nThe call of {' and '.join(broken)} failed. I will say so if the job is not done."
        )
    return lines


def failed(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.get("error") or value.get("isError"))


def result_text(value: Any) -> str:
    """Without the wrappers and escapes that hosts add, which cost tokens and get copied."""
    label = "Error" if failed(value) else "Result"
    if isinstance(value, dict) and isinstance(value.get("content"), list):  # MCP's own result
        value = value["content"] or value
    while isinstance(value, dict) and len(value) == 1 and {*value} <= {"output", "result", "error"}:
        [value] = value.values()
    if isinstance(value, list) and value and all(map(_is_text_block, value)):
        value = "\n".join(str(block.get("text")) for block in value)
    return f"{label}: {value if isinstance(value, str) else as_json(value)}"


def _is_text_block(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") == "text"
