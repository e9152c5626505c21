"""Messages name Python's keywords. In the shell they name the command's flags instead."""

import re
from collections.abc import Collection

# Keywords whose flags are spelt otherwise.
FLAGS = {"sample_weights": "weight", "clusters": "cluster", "w_hat": "propensity"}
_QUOTED = r"""(?<!\w)'[^']*'(?!\w)|"[^"]*\""""
_KEYWORD = rf"(?<![\w./-])(?P<name>[a-z][a-z_]*)(?![\w(/-])(?P<value>=(?:{_QUOTED}|[\w.%-]*\w)?)?"


def in_shell(message: str, flags: Collection[str]) -> str:
    """`max_share=0.2` as `--max-share 0.2`. Quoted text is the user's own, and stays."""

    def flag(match: re.Match[str]) -> str:
        name, value = match["name"] or "", match["value"]
        spellings = (f"--{word.replace('_', '-')}" for word in (name, FLAGS.get(name, name)))
        found = next((spelt for spelt in spellings if spelt in flags), None)
        subject = not match.start() and message.startswith(" must ", match.end())
        if found is None or not (value or "_" in name or subject):
            return match[0]
        return found if value in (None, "=", "=True") else f"{found} {value[1:]}"

    return re.sub(f"{_QUOTED}|{_KEYWORD}", flag, message)
