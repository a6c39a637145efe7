"""Removing what a person wouldn't read aloud from text, which may arrive in pieces.

That is a language model's reasoning, code, Markdown, SSML and HTML, addresses, emoji and kaomoji.
A stage direction, or an SSML element that has a meaning, becomes a tag in square brackets.
"""

import functools
import html
import io
from collections.abc import Callable

import regex

from emoanim.timeline.directions import is_stage_direction
from emoanim.timeline.vocabulary import Vocabulary

_CONTEXT = 100  # No pattern looks further back than this.
_LINE_START = r"(?<=\n[ \t>]{0,20})"
_ATTRIBUTES = r"""(?:\s{1,9}[\w:-]{1,30}=(?:"[^"<>]{0,300}"|'[^'<>]{0,300}'))*\s{0,9}"""
_TARGET = r"\((?:https?:|mailto:|www\.|[/#.]|[\w-]{1,40}[./]\w)[^()\n]{0,500}\)"
_ARMS = r"[ノﾉヽヾゞづ٩۶وᕕᕗง╯╰┐┌╭╮︵¯\\_/]"
_EMOTICON = r"(?<=\s|\p{Han})[:;]-?[)(DP]++|(?<=\s)<3|\^_?\^|(?<![a-zA-Z])(?:T_T|QAQ)"
_NO_FACE = r"\d|\p{Latin}{2}|\p{Han}{2}|\p{Cyrillic}{2}|[\p{L}\p{M}]{4}|^[\p{Latin}\p{Han} -/=?]*$"
_BREAKS = {"none": 0.0, "x-weak": 0.2, "weak": 0.3, "strong": 0.8, "x-strong": 1.2}
# It gives the text that replaces a match, or None to leave the place to the rules after it.
_Replace = Callable[["Markup", regex.Match], str | None]


class Markup:
    """A filter whose output is the same however its input is cut into pieces.

    It holds text back only while that could be the start of some markup.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._text, self._at = "\n", 1
        self._last = ""  # The last character that was given, apart from spaces.

    def push(self, text: str, is_final: bool = False) -> str:
        """Returns the clean text that `text` settles."""
        self._text += self._newlines.decode(text, is_final)
        given = []
        while self._at < len(self._text) and (step := self._next(is_final)):
            piece, self._at = step
            given.append(piece)
            self._last = piece.rstrip(" ")[-1:] or self._last
        forgotten = max(self._at - _CONTEXT, 0)
        self._text, self._at = self._text[forgotten:], self._at - forgotten
        return "".join(given)

    def _next(self, is_final: bool) -> tuple[str, int] | None:
        """Returns what to give for the next stretch and its end, or None until that is known."""
        (any_rule, rules), text = _compiled(), self._text
        may_match = any_rule.match(text, self._at, partial=True)
        for pattern, replace in rules if may_match else ():
            if not (match := pattern.match(text, self._at, partial=not is_final)):
                continue
            if match.partial or (match.end() == len(text) and not is_final):
                return None
            if (piece := replace if isinstance(replace, str) else replace(self, match)) is not None:
                return piece, match.end()
        return text[self._at], self._at + 1

    def _inner(self, text: str) -> str:
        return Markup(self._vocabulary).push(text, is_final=True)

    def _fenced(self, match: regex.Match) -> str:
        """Drops code. A script that a model gave in a fence of plain text is kept."""
        kind = match["kind"].strip().lower()
        is_script = kind in ("text", "txt", "markdown", "md", "ssml") or not (kind or self._last)
        return self._inner(match["body"]) if is_script else "\n"

    def _direction(self, match: regex.Match) -> str | None:
        opens_sentence = self._last in "\n.!?。！？]"
        is_direction = is_stage_direction(match[1], self._vocabulary, opens_sentence)
        return f"[{match[1]}]" if is_direction else None

    def _address(self, match: regex.Match) -> str:
        """Gives a web address's host, and the punctuation that follows the address."""
        address = match[1].rstrip(".,;:!?'\"")
        return regex.split("[/?#:]", address.removeprefix("www."))[0] + match[1][len(address) :]

    def _break(self, match: regex.Match) -> str:
        value = regex.search(r"""(time|strength)=["']([\w. -]+)""", match[0])
        if value and value[1] == "time":
            return f"[pause {value[2]}]"
        return f"[pause {_BREAKS.get(value and value[2], 0.5)}s]"


_RULES: dict[str, str | _Replace] = {
    r"(?s:<(?:think|thinking|reasoning|thought)>.*?(?:</(?:think\w*|reasoning|thought)>|\Z))": "\n",
    r"(?s:<!--.*?-->)": "",
    r"\x1b\[[\d;]{0,20}m": "",  # A terminal's colour
    r"(?s:```(?P<kind>[\w+# -]{0,20})\n(?P<body>.*?)```)": Markup._fenced,
    rf"(?<![\w!?])!\[[^][\n]{{0,200}}\]{_TARGET}": " ",
    rf"\[([^][\n]{{1,200}})\]{_TARGET}": lambda markup, match: markup._inner(match[1]),
    rf"{_LINE_START}[-*+] \[[ xX]\]": "",  # A task list's box.
    r"[\[［][^][［］\n]{1,100}[\]］]": lambda _, match: match[0],  # A tag is read later.
    r"<?(?<![a-zA-Z])(?:https?://|www\.)([!-'+-;=?-Z_a-z~]++)>?": Markup._address,
    rf"<break{_ATTRIBUTES}/?>": Markup._break,
    r"""<sub alias=["']([^"'<>]{1,50})["']>([^<>]{1,40})</sub>""": lambda _, m: f"[{m[2]}|{m[1]}]",
    r"""<say-as interpret-as=["'](?:digits|characters|spell-out)["']>(\w{1,20})</say-as>""": (
        lambda _, match: f"[{match[1]}|{' '.join(match[1].upper())}]"
    ),
    r"<(?:br ?/?|/(?:p|s|li|div|h\d))>": "\n",
    rf"<[/?]?[a-zA-Z][\w:-]{{0,30}}{_ATTRIBUTES}[/?]?>": "",
    r"&(?:[a-z]{2,8}|#\d{2,6}|#x[\da-fA-F]{2,5});": lambda _, match: html.unescape(match[0]),
    r"[(（]([^][()（）\n]{1,60})[)）]": Markup._direction,
    r"(?<![*\d])\*([^][*\s][^][*\n]{0,60})\*": Markup._direction,
    rf"{_ARMS}{{0,4}}[(（]([^()（）\n]{{1,20}})[)）]{_ARMS}{{0,4}}": (
        lambda _, match: None if regex.search(_NO_FACE, match[1]) else " "
    ),
    rf"(?:{_EMOTICON})(?![a-zA-Z\d])": " ",
    rf"{_LINE_START}[-*_=|:][-*_=|: ]{{2,}}+(?=\n)": "",  # A rule, or that under a table's header.
    rf"{_LINE_START}(?:#{{1,6}} |[-*+•·] |[>|])": "",
    r"\|(?= *\n)": "",
    r"\|": ", ",
    # A line that goes on in lower case, or a long one with no stop, was only wrapped.
    r"(?<=[\p{Latin}\d,;] ?)\n {0,8}(?=[a-z])|(?<=[^\n]{60}[a-z,])\n(?=[A-Z])": " ",
    r"(?<=\d ?)\*(?= ?\d)": "*",
    r"(?<=[^\W_])_(?=[^\W_])": " ",
    r"~~|[*`_\\]|#(?=\p{Han})|(?<=\p{Han})#": "",
    r"(?<=(?:\d\S{0,3}|[周期].) ?)[~～]|[~～](?=[\d$¥])": lambda _, match: match[0],
    r"(?<=\p{Han})[~～]++(?=[\w*(（\[ ])": "，",  # A lilt, which ends a clause.
    r"[→⇒➜]": ", ",
    r"(?![°℃℉㎡])[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{So}~～]": " ",
    r"[^\S \n]": " ",
    r"[\ufe0e\ufe0f\u20e3\p{Cs}]|(?![\n\u200c])[\p{Cc}\p{Cf}]": "",
}


@functools.cache
def _compiled() -> tuple[regex.Pattern, list[tuple[regex.Pattern, str | _Replace]]]:
    return regex.compile("|".join(_RULES)), [(regex.compile(p), to) for p, to in _RULES.items()]
