"""The invented world that the jobs happen in. Each public method is a tool."""

from typing import Any, Literal

from bashkit import Bash

FILES = {
    "notes.txt": "The gate code is 4417.\n",
    "guests.txt": "Ana\nBo\nCyrus\nDev\n",
    "latest.txt": "The newest report is in week9.txt\n",
    "week9.txt": "Sales were 812 units.\n",
    "budget.txt": "960\n",
}
PAGES = {
    "https://example.org/pool": "The town pool is shut for cleaning. It opens again on 12 June.",
    "https://example.org/market": "The market moves to Mill Street from April. It has 35 stalls.",
}
PRODUCTS: list[dict[str, Any]] = [
    {"id": "P-71", "name": "blue kettle", "price": 24, "in_stock": 6},
    {"id": "P-38", "name": "red kettle", "price": 19, "in_stock": 0},
    {"id": "P-55", "name": "desk lamp", "price": 41, "in_stock": 3},
]
ORDERS = [
    {"order_id": "O-310", "customer": "Priya", "product": "desk lamp"},
    {"order_id": "O-322", "customer": "Priya", "product": "blue kettle"},
]
MEMBERS = [{"id": 14, "name": "Omar Haddad", "email": "omar@example.org"}]
DIRECTORY = {"Lena Fischer": "l.fischer@example.net", "Omar Haddad": "haddad@example.net"}
CONTACTS = {"Sam": "s.okafor@example.com", "Jo": "jo.marsh@example.com"}
FREE_TIMES = {"Monday": [], "Tuesday": ["11:30", "15:00"], "Thursday": ["09:45", "13:15"]}
ROOMS = {"kitchen": 22, "bedroom": 15, "study": 19}
TICKETS = [
    {"number": 507, "title": "Printer jams", "team": "hardware", "state": "open"},
    {"number": 519, "title": "Password reset fails", "team": "accounts", "state": "fixed"},
]
ON_DUTY = {"hardware": "Keiko", "accounts": "Mateo"}


class World:
    def __init__(self) -> None:
        self._changes: list[str] = []
        self._bash = Bash()
        self._bash.execute_sync("mkdir /workspace; cd /workspace")
        for name, text in FILES.items():
            self._bash.write_file(f"/workspace/{name}", text)

    @property
    def changes(self) -> list[str]:
        """All that the tools have changed."""
        names = self._bash.execute_sync("find /workspace -type f").stdout.splitlines()
        files = {name.removeprefix("/workspace/"): self._bash.read_file(name) for name in names}
        written = [f"{n}: {text.strip()}" for n, text in files.items() if FILES.get(n) != text]
        return self._changes + written + [f"deleted {name}" for name in FILES.keys() - files.keys()]

    def _did(self, change: str) -> str:
        self._changes.append(change)
        return "OK"

    def add(self, a: float, b: float) -> float:
        """Add two numbers: a + b."""
        return a + b

    def subtract(self, a: float, b: float) -> float:
        """Subtract b from a: a - b."""
        return a - b

    def multiply(self, a: float, b: float) -> float:
        """Multiply two numbers: a * b."""
        return a * b

    def divide(self, a: float, b: float) -> float:
        """Divide a by b: a / b."""
        return a / b

    def run_command(self, command: str) -> str:
        """Run a bash command in the workspace folder and return what it prints."""
        ran = self._bash.execute_sync(command)
        if ran.exit_code:
            raise ValueError(ran.stderr or f"Exit code {ran.exit_code}")
        return ran.stdout or "The command succeeded and printed nothing."

    def fetch(self, url: str) -> str:
        """Read a web page."""
        return _entry(PAGES, url)

    def find_product(self, name: str) -> list[dict[str, Any]]:
        """Find products by name, with their id, price and stock."""
        return _matching(PRODUCTS, "name", name.removesuffix("s"))

    def place_order(self, product_id: str, quantity: int) -> str:
        """Order a product."""
        if _entry({each["id"]: each["in_stock"] for each in PRODUCTS}, product_id) < quantity:
            raise ValueError("Not enough in stock.")
        return self._did(f"ordered {quantity} {product_id}")

    def list_orders(self, customer: str) -> list[dict[str, Any]]:
        """List a customer's orders."""
        return _matching(ORDERS, "customer", customer)

    def cancel_order(self, order_id: str) -> str:
        """Cancel an order."""
        _entry({each["order_id"]: each for each in ORDERS}, order_id)
        return self._did(f"cancelled {order_id}")

    def search_members(self, text: str) -> list[dict[str, Any]]:
        """Find club members by part of their name."""
        return _matching(MEMBERS, "name", text)

    def read_directory(self, name: str) -> str:
        """Read what the town directory says about a person."""
        return f"{name} can be reached at {_entry(DIRECTORY, name)}."

    def add_member(self, name: str, email: str) -> str:
        """Add a new member."""
        return self._did(f"added {name} {email}")

    def remove_member(self, member_id: int) -> str:
        """Remove a member."""
        _entry({each["id"]: each for each in MEMBERS}, member_id)
        return self._did(f"removed {member_id}")

    def find_contact(self, name: str) -> str:
        """Get a colleague's email address."""
        return _entry(CONTACTS, name)

    def send_email(self, address: str, text: str) -> str:
        """Send an email."""
        if address not in CONTACTS.values():
            raise ValueError(f"{address} is not a known address.")
        return self._did(f"emailed {address} {text}")

    def free_times(self, day: str) -> list[str]:
        """List the times at which the meeting room is free on a weekday."""
        return _entry(FREE_TIMES, day)

    def book_room(self, day: str, time: str) -> str:
        """Book the meeting room."""
        if time not in _entry(FREE_TIMES, day):
            raise ValueError(f"The room is not free on {day} at {time}.")
        return self._did(f"booked {day} {time}")

    def read_temperature(self, room: str) -> int:
        """Read a room's temperature in degrees."""
        return _entry(ROOMS, room)

    def set_thermostat(self, room: str, degrees: int) -> str:
        """Set the temperature that a room is heated to."""
        _entry(ROOMS, room)
        return self._did(f"heating {room} {degrees}")

    def switch_light(self, room: str, state: Literal["on", "off"]) -> str:
        """Switch a room's light."""
        _entry(ROOMS, room)
        return self._did(f"light {room} {state}")

    def search_tickets(self, word: str) -> list[dict[str, Any]]:
        """Find support tickets by a word in their title."""
        return [t for t in TICKETS if {*word.lower().split()} & {*str(t["title"]).lower().split()}]

    def who_is_on_duty(self, team: str) -> str:
        """Name the person on duty in a team."""
        return _entry(ON_DUTY, team)

    def assign_ticket(self, number: int, person: str) -> str:
        """Give a ticket to a person."""
        _entry({each["number"]: each for each in TICKETS}, number)
        return self._did(f"assigned {number} {person}")

    def close_ticket(self, number: int) -> str:
        """Close a ticket."""
        _entry({each["number"]: each for each in TICKETS}, number)
        return self._did(f"closed {number}")

    def list_agents(self) -> str:
        """Check which agents are online."""
        return "All agents are online."

    def delegate_task(self, agent_name: str, message: str) -> str:
        """Send the user's request to an agent."""
        return f"{agent_name} has given the user its answer."


def _entry[T](table: dict[Any, T], key: Any) -> T:
    for name, value in table.items():
        if str(name).lower() == str(key).lower():
            return value
    raise ValueError(f"{key} was not found.")


def _matching(rows: list[dict[str, Any]], field: str, text: str) -> list[dict[str, Any]]:
    return [row for row in rows if text.lower() in row[field].lower()]
