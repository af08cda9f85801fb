"""The limits of MCP and A2A connections, which the environment can change."""

from workbook.base.settings import Positive, Settings


class Limits(Settings):
    WORKBOOK_CONNECT_TIMEOUT: Positive = 30
    WORKBOOK_TOOL_TIMEOUT: Positive = 120
    WORKBOOK_CARD_TIMEOUT: Positive = 10
    WORKBOOK_AGENT_TIMEOUT: Positive = 300
    WORKBOOK_MAX_DEPTH: Positive = 4
