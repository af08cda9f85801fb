"""Sign an agent's card.

CARD_SIGNING_KEY names a PEM file that holds a P-256 private key. The file's name, without its
suffix, becomes the key id by which clients look up the public key.
"""

import sys
from pathlib import Path
from typing import cast

from a2a.types import AgentCard
from a2a.utils.signing import ProtectedHeader, create_agent_card_signer
from jwt import PyJWTError

from agent_settings import Settings


def sign(card: AgentCard) -> None:
    """Call it last: any later change to the card breaks the signature."""
    file = Path(Settings.read().CARD_SIGNING_KEY)
    header = cast(ProtectedHeader, {"kid": file.stem, "alg": "ES256", "typ": "JOSE"})
    try:
        create_agent_card_signer(file.read_bytes(), header)(card)
    except (OSError, ValueError, TypeError, AttributeError, PyJWTError) as error:
        cause = type(error).__name__  # the setting itself is left out: it may be a pasted key
        sys.exit(f"CARD_SIGNING_KEY must name a PEM file with a P-256 private key ({cause}).")
