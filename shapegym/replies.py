"""Find the command in a language model's reply, in time that is linear in the reply's length."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from shapegym._util.validation import one_of

FORMS = {
    "answer": "<answer>COMMAND</answer>",
    "action": "Action: COMMAND",
    "boxed": r"\boxed{COMMAND}",
    "json": '{"command": "COMMAND"}',
    "tool": '<tool_call>{"name": "act", "arguments": {"command": "COMMAND"}}</tool_call>',
}
_MOST_MARKS, _DEEPEST, _SHOWN = 64, 3, 40
_TAKEN = "\0"  # stands where a marked command has been cut out

_THINK = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)
_ANSWER = re.compile(r"<(/?)answer>", re.IGNORECASE)
_BOX, _BRACE = re.compile(r"\\boxed ?\{"), re.compile(r"[{}]")
_TEX_TEXT = re.compile(r"\\(?:text|texttt|textbf|mathrm|mathtt)\{([^{}]*)\}")
_OBJECT, _JSON_KEY = re.compile(r'\{\s*"'), re.compile(r'"(?:command|name)"', re.IGNORECASE)
_PYTHON_DICT = re.compile(r"'command' ?: ?'([^']*)'")
_FUNCTION = re.compile(r"<function=(\w{1,64})>")
_PARAMETER = re.compile(r"<parameter=(\w{1,64})>([^<]*)")
_ACTION = re.compile(
    r"(?:\bAction|\bACTION|^[ \t*#>-]{0,8}action)(?: \d{1,4})?[*_ ]{0,3}:[*_]{0,2}", re.MULTILINE
)
_ACTION_INPUT = re.compile(r"\n[ *]{0,4}Action Input[*]{0,2}:[*]{0,2}", re.IGNORECASE)
_FENCE, _LINE = re.compile(r"```(?:[a-z]{0,12}\n)?"), re.compile(r"\s*([^\n\0]*)")


class Reading(NamedTuple):
    """What a reply says. Without a ``command``, ``problem`` tells its author why."""

    command: str | None
    form: str = "plain"  # or a key of FORMS
    problem: str = ""


class SampledReply(str):
    """A reply that carries what its policy knew of it, for terms that read the policy."""

    facts: Mapping[str, float] = {}

    @classmethod
    def of(cls, text: str, facts: Mapping[str, float]) -> Self:
        """``facts`` go by the names in ``POLICY_FACTS``."""
        reply = cls(text)
        reply.facts = facts
        return reply


POLICY_FACTS = (
    *("thinking_entropy", "answer_entropy", "log_probability", "tokens"),
    *("reference_probability", "reference_prior"),
)


class _Unreadable(Exception):
    pass


def form_for(metadata: Mapping[str, Any]) -> str:
    """How to write ``COMMAND`` for an environment. One that does not say gets the bare text."""
    asked = metadata.get("reply_format", "plain")
    return FORMS.get("answer" if asked == "any" else asked, "COMMAND")


def split_thinking(reply: str) -> tuple[str, str]:
    """The text in ``<think>`` blocks, and the rest.

    A template may have opened the block, so all before a lone ``</think>`` is thinking. So is all
    after a ``<think>`` that is never closed.
    """
    thought: list[str] = []
    said: list[str] = []
    place, is_inside = 0, False
    for tag in _THINK.finditer(reply):
        (thought if is_inside else said).append(reply[place : tag.start()])
        if tag[1] and not is_inside:
            thought += said
            said.clear()
        place, is_inside = tag.end(), not tag[1]
    (thought if is_inside else said).append(reply[place:])
    return "".join(thought), "\n".join(said)


def read_reply(reply: str, meaning: Callable[[str], object] = str.strip) -> Reading:
    """The command in any of ``FORMS``, or else all the text outside the thinking.

    Several marked commands are ambiguous, unless they have one ``meaning``.

    >>> read_reply("<think>Not <answer>go north</answer>.</think> So: <answer>go south</answer>")
    Reading(command='go south', form='answer', problem='')
    >>> read_reply("Action: go north\\nAction: go south").problem
    "The reply is ambiguous: it gives both 'go north' and 'go south'."
    """
    thought, said = split_thinking(reply)
    if thought and not said.strip():
        return Reading(None, problem="The reply has no command outside its thinking.")
    try:
        found = list(_commands(said.replace(_TAKEN, " "), _DEEPEST))
    except _Unreadable as error:
        return Reading(None, problem=str(error))
    if not found:
        return Reading(said.strip())
    (form, command), wanted = found[0], meaning(found[0][1])
    for other in (other for _, other in found[1:] if meaning(other) != wanted):
        both = " and ".join(map(_shown, (command, other)))
        return Reading(None, form, f"The reply is ambiguous: it gives both {both}.")
    return Reading(command, form)


class CommandReader:
    """Takes the command from a reply: in any form, in one form, or as the whole ``plain`` text."""

    def __init__(self, reply_format: str, meaning: Callable[[str], object] = str.strip) -> None:
        self.reply_format = one_of("reply_format", reply_format, ("any", "plain", *FORMS))
        self._meaning = meaning

    def __call__(self, reply: str) -> tuple[str, str]:
        """The command, or else the problem with the reply."""
        if self.reply_format == "plain":
            return reply, ""
        command, form, problem = read_reply(reply, self._meaning)
        if command is not None and self.reply_format not in ("any", form):
            return "", f"Give the command as {FORMS[self.reply_format]}."
        return command or "", problem


def _shown(command: str) -> str:
    """Printable ASCII, which any text observation can hold."""
    kept = "".join(c if " " <= c <= "~" else "?" for c in " ".join(command[:_SHOWN].split()))
    return f"'{kept}{'...' * (len(command) > _SHOWN)}'"


_Mark = tuple[int, int, list[tuple[str, str]]]  # its start and end, and its forms and contents


def _commands(text: str, depth: int) -> Iterator[tuple[str, str]]:
    """Each marked command with its outermost form. One mark may hold another."""
    for find in (_answers, _functions, _objects, _boxes, _actions):
        rest, place = [], 0
        for count, (start, end, contents) in enumerate(find(text), 1):
            if count > _MOST_MARKS or len(contents) > _MOST_MARKS:
                raise _Unreadable(f"The reply is ambiguous: it has over {_MOST_MARKS} commands.")
            rest.append(text[place:start])
            place = end
            for form, content in contents:
                inner = [one for _, one in _commands(content, depth - 1)] if depth else []
                yield from ((form, one) for one in inner or [content.strip()])
        text = _TAKEN.join([*rest, text[place:]])


def _answers(text: str) -> Iterator[_Mark]:
    opening, is_found = None, False
    for tag in _ANSWER.finditer(text):
        if tag[1] and opening:
            yield opening.start(), tag.end(), [("answer", text[opening.end() : tag.start()])]
            is_found = True
        opening = None if tag[1] else tag
    if opening and not is_found:
        raise _Unreadable("The reply opens <answer> and does not close it.")


def _boxes(text: str) -> Iterator[_Mark]:
    place = 0
    while box := _BOX.search(text, place):
        depth = 1
        for brace in _BRACE.finditer(text, box.end()):
            if not (depth := depth + (1 if brace[0] == "{" else -1)):
                break
        else:
            raise _Unreadable(r"The reply opens \boxed{ and does not close it.")
        content, place = text[box.end() : brace.start()], brace.end()
        yield box.start(), place, [("boxed", _TEX_TEXT.sub(r"\1", content).replace("\\ ", " "))]


def _functions(text: str) -> Iterator[_Mark]:
    """Tool calls in the tags of Qwen3-Coder, whose body may also be Llama's JSON."""
    place = 0
    while call := _FUNCTION.search(text, place):
        if (place := text.find("</function>", call.end())) < 0:
            raise _Unreadable("The reply opens a tool call and does not close it.")
        body = text[call.end() : place]
        arguments = dict(_PARAMETER.findall(body)) or body
        yield call.start(), place, [("tool", _call(call[1], arguments))]


def _objects(text: str) -> Iterator[_Mark]:
    if not _JSON_KEY.search(text):
        yield from ((*one.span(), [("json", one[1])]) for one in _PYTHON_DICT.finditer(text))
        return
    place, decoder = 0, json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
    while start := _OBJECT.search(text, place):
        try:
            value, place = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            yield start.start(), (place := start.start() + 1), []
        else:
            yield start.start(), place, list(_in_json(value, _DEEPEST))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key.lower(), value) != value and key.lower() == "command":
            raise _Unreadable("The reply is ambiguous: its JSON has two commands.")
    return found


def _in_json(value: Any, depth: int) -> Iterator[tuple[str, str]]:
    if not isinstance(value, dict) or depth < 0:
        return
    arguments = [value[key] for key in ("arguments", "parameters", "input") if key in value]
    if "command" in value:
        yield "json", _as_text(value["command"])
    elif isinstance(value.get("name"), str) and (arguments or len(value) == 1):
        yield "tool", _call(value["name"], arguments[0] if arguments else {})
    else:
        calls = value.get("tool_calls")
        for inner in calls if isinstance(calls, list) else [value.get("function")]:
            yield from _in_json(inner, depth - 1)


def _call(name: str, arguments: Any) -> str:
    """The argument ``command`` or a lone ``action``, or else the tool's name and its arguments."""
    if isinstance(arguments, str):  # OpenAI's are JSON inside a string
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            return f"{name} {arguments}"
    if not isinstance(arguments, dict):
        return f"{name} {_as_text(arguments)}"
    if "command" in arguments or arguments.keys() == {"action"}:
        return _as_text(arguments.get("command", arguments.get("action")))
    return " ".join([name, *(_as_text(value).strip() for value in arguments.values())])


def _as_text(value: Any) -> str:
    try:
        return value if isinstance(value, str) else "" if value is None else json.dumps(value)
    except RecursionError:
        return ""


def _actions(text: str) -> Iterator[_Mark]:
    """The rest of the line after each ``Action:``, or the next line, with ReAct's input."""
    marks = list(_ACTION.finditer(text))
    for mark, end in zip(marks, [*(one.start() for one in marks[1:]), len(text)], strict=False):
        own = _FENCE.sub("", _ACTION_INPUT.sub(" ", text[mark.end() : end]))
        line: Any = _LINE.match(own)
        is_empty = not any(map(str.isalnum, line[1])) or line[1].strip() == "<tool_call>"
        yield mark.start(), mark.end(), [] if is_empty else [("action", line[1])]
