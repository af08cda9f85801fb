import secrets
import time
from typing import Any

import jwt
from a2a.types import AgentCard
from a2a.utils.signing import create_agent_card_signer
from cryptography.hazmat.primitives.asymmetric import ec
from mcp import Client
from mcp.client.oauth import BrowserAuth, RegisteredClient, ServerSettings

from workbook.agent_trials import CARD
from workbook.checking import NotYet, exercise, expect, require
from workbook.processes import Server
from workbook.signing_in import browser_of
from workbook.trials import called, text_of


def _new_key() -> Any:
    return ec.generate_private_key(ec.SECP256R1())


@exercise(hint='Give jwt.decode issuer=, audience= and options={"require": ["exp"]}.')
async def careful_verifier(verify: Any) -> None:
    key, issuer, audience = _new_key(), "https://issuer.example", "https://maps.example/mcp"
    good = {"iss": issuer, "aud": audience, "sub": "grace", "exp": int(time.time()) + 600}

    def outcome(signer: Any = key, **changes: Any) -> str:
        claims = {name: value for name, value in (good | changes).items() if value is not None}
        token = jwt.encode(claims, signer, "ES256")
        try:
            returned = verify(token, key.public_key(), issuer, audience)
        except jwt.PyJWTError as error:
            return f"refused ({error})"
        return "accepted" if returned == claims else f"it returned {returned!r}"

    expect("a good token's claims did not come back", outcome(), "accepted")
    bad = {
        "for another audience": outcome(aud="https://mail.example/mcp"),
        "with no audience": outcome(aud=None),
        "from another issuer": outcome(iss="https://elsewhere.example"),
        "with no expiry time": outcome(exp=None),
        "that has expired": outcome(exp=int(time.time()) - 600),
        "signed with another key": outcome(_new_key()),
    }
    for fault, got in bad.items():
        require(f"a token {fault} was not refused", got.startswith("refused"), "an error", got)


@exercise(hint="Use get_access_token().subject as the key, in both tools.", seconds=60)
async def private_notes(server: Server, issuer: Server) -> None:
    url = f"{server.url}/mcp"
    known = {url: ServerSettings(client=RegisteredClient(issuer=issuer.url, client_id="workbook"))}

    def client(user: str) -> Client:
        auth = BrowserAuth("workbook", server_settings=known, open_url=browser_of(user))
        return Client(url, auth=auth)

    notes = {user: f"{user}'s note {secrets.token_hex(2)}" for user in ("ada", "bob")}
    for user, note in notes.items():
        async with client(user) as writer:
            await called(writer, "add_note", text=note)
    for user, other in (("bob", "ada"), ("ada", "bob")):
        async with client(user) as reader:  # a new sign-in, so a new token
            seen = text_of(await called(reader, "read_notes"))
        require(f"{user} can read {other}'s note", notes[other] not in seen, "no such note", seen)
        kept = notes[user] in seen
        require(f"{user}'s own note is gone after signing in again", kept, notes[user], seen)


@exercise(hint="Look the key up by kid, and catch SignatureVerificationError for each card.")
async def trusted_cards(trustworthy: Any) -> None:
    bakery, florist, stranger = _new_key(), _new_key(), _new_key()

    def card(name: str, *signers: tuple[str, Any]) -> AgentCard:
        made = AgentCard()
        made.CopyFrom(CARD)
        made.name = name
        for kid, key in signers:
            header: Any = {"kid": kid, "alg": "ES256", "typ": "JOSE"}
            create_agent_card_signer(key, header)(made)
        return made

    altered = card("changed after signing", ("bakery-7", bakery))
    altered.supported_interfaces[0].url = "https://impostor.example/"
    cards = [
        card("bakery", ("bakery-7", bakery)),
        altered,
        card("unsigned"),
        card("signed by an unknown key", ("stranger-1", stranger)),
        card("signed by a stranger under a trusted id", ("bakery-7", stranger)),
        card("florist", ("florist-2", florist)),
    ]
    keys = {"bakery-7": bakery.public_key(), "florist-2": florist.public_key()}
    try:
        kept = sorted(each.name for each in trustworthy(cards, keys))
    except KeyError as error:
        hint = "For a kid that is not in trusted_keys, raise jwt.InvalidKeyError."
        raise NotYet("an unknown key stopped the rest", "no error", repr(error), hint) from error
    expect("the wrong cards were kept", kept, ["bakery", "florist"])
