"""`workbook model`: say which model answers, choose another, or try it on jobs and routes."""

import os
from statistics import median

lazy from google import genai

from workbook.base.screen import say
from workbook.errors import WorkbookError
from workbook.gateway.advice import advice_for
from workbook.gateway.choice import read_choice, shared_gateway, use_model
from workbook.gateway.options import VALUES
from workbook.gateway.switching import switch
lazy from workbook.gateway.tryout import attempt, trials


def main(name: str | None, replay: bool | None, half: str | None) -> None:
    if replay is not None and not name:
        name = read_choice().value
    say(f"Model: {(switch(name, replay) if name else read_choice()).summary}")
    if half:
        _try_out(half.replace("-", "_"))
    elif not name:
        say(f"To change it, run `workbook model NAME`, with {VALUES}.")


def _try_out(half: str) -> None:
    if use_model().kind == "replay":
        raise WorkbookError("Recordings cannot be tried. Name a model: workbook model local --try")
    shared_gateway().recordings = None
    scores: dict[str, list[bool]] = {}
    seconds: list[float] = []
    try:
        with genai.Client() as client:
            for kind, trial in trials(half):
                done = attempt(client, os.environ["GEMINI_MODEL"], trial)
                scores.setdefault(kind, []).append(passed := done.passes(trial))
                seconds += done.seconds
                say(f"{'pass' if passed else 'FAIL'}  {trial['prompt']}", None if passed else "red")
                say(f"      {' > '.join([*done.route, done.answer or '(no answer)'])}", "dim")
    except genai.errors.APIError as error:
        raise WorkbookError(advice_for(error)) from None
    finally:
        for kind, results in scores.items():
            say(f"{kind}: {sum(results)} of {len(results)}")
        if seconds[1:]:
            say(
                f"A turn: {seconds[0]:.1f} s at first, then a median of {median(seconds[1:]):.1f} s"
            )
