"""An A2A agent that tells the time, with no A2A SDK and no model."""

import re
from unicodedata import normalize
from zoneinfo import ZoneInfo, available_timezones

from agent_settings import now
from server_by_hand import serve

ABOUT = {
    "name": "time_by_hand",
    "description": "Tells the current time, in UTC or in a city.",
    "skills": [
        {
            "id": "tell_time",
            "name": "Tell the time",
            "description": "Gives the time in a city that has a time zone named after it.",
            "tags": ["time", "clock"],
            "examples": ["What time is it?", "What time is it in Tokyo?"],
        }
    ],
}
ZONES = {
    zone.rpartition("/")[2].replace("_", " "): zone
    for zone in sorted(available_timezones())
    if "/" in zone and not zone.startswith(("Etc/", "US/", "Canada/", "Brazil/"))
}


def city_in(text: str) -> str:
    """The city named after the word "in", or UTC if we know no such city."""
    unaccented = re.sub(r"[\u0300-\u036f]", "", normalize("NFD", text))
    words = " ".join(re.findall(r"[\w-]+", unaccented.lower()))
    named = [city for city in ZONES if f" in {city.lower()} " in f" {words} "]
    return max(named, key=len, default="UTC")  # Bahia Banderas, not Bahia


async def tell_time(text: str, context_id: str) -> str:
    city = city_in(text)
    local = now().astimezone(ZoneInfo(ZONES.get(city, "UTC")))
    return f"It is {local:%H:%M} in {city}."


if __name__ == "__main__":
    serve(ABOUT, tell_time)
