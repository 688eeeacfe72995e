"""What Lucille reads in the text of a statement: JDBC's `?` placeholders, and the order of its rows."""

import re

_COMMON = r"""--[^\n]*|/\*.*?\*/|`[^`]*`"""
_STANDARD = rf"""{_COMMON}|'[^']*'|"[^"]*\""""
_ESCAPED = r"""'(?:[^'\\]|\\.|'')*'"""
_MYSQL = rf"""{_COMMON}|\#[^\n]*|{_ESCAPED}|"(?:[^"\\]|\\.)*\""""
# Where a question mark is only text. In PostgreSQL, `??` stands for the operator `?`.
_OPAQUE = {
    "postgresql": rf"\b[eE]{_ESCAPED}|{_STANDARD}|(?<!\w)(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)|\?\?",
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlite": rf"{_STANDARD}|\[[^\]]*\]",
}
_PARENTHESES = re.compile(r"\([^()]*\)")
_ORDER_BY = re.compile(r"\border\s+by\b(.*?)(?:\b(?:limit|offset|fetch|for)\b|;|\Z)", re.DOTALL)
_ORDER_TERM = re.compile(r"(?:\w+\.)*(\w+)(?:\s+(?:asc|desc))?(?:\s+nulls\s+\w+)?")


def split_at_placeholders(sql: str, backend: str) -> list[str]:
    """The text before, between and after the placeholders."""
    pieces, start = [""], 0
    for found in re.finditer(rf"{_OPAQUE.get(backend, _STANDARD)}|\?", sql, re.DOTALL):
        pieces[-1] += sql[start : found.start()]
        if found[0] == "?":
            pieces.append("")
        else:
            pieces[-1] += "?" if found[0] == "??" else found[0]
        start = found.end()
    pieces[-1] += sql[start:]
    return pieces


def order_columns(sql: str, backend: str, labels: list[str]) -> list[int] | None:
    """The positions of the columns in the statement's own ORDER BY, or None if it sorts by anything but these."""

    def without_text(found: re.Match[str]) -> str:
        is_quoted_name = found[0][0] in '"`[' and found[0][1:-1].isidentifier()
        return found[0][1:-1] if is_quoted_name else " "

    text = re.sub(_OPAQUE.get(backend, _STANDARD), without_text, sql, flags=re.DOTALL).lower()
    while _PARENTHESES.search(text):
        text = _PARENTHESES.sub("{}", text)
    if not (clause := _ORDER_BY.search(text)):
        return []
    positions = {str(n + 1): n for n in range(len(labels))}
    positions |= {label.strip().lower(): n for n, label in enumerate(labels)}
    columns = []
    for term in clause[1].split(","):
        column = _ORDER_TERM.fullmatch(term.strip())
        if not column or column[1] not in positions:
            return None
        columns.append(positions[column[1]])
    return columns


def join_for_driver(pieces: list[str], paramstyle: str) -> str:
    """The statement with the positional placeholders of a DB-API driver."""
    if paramstyle == "qmark":
        return "?".join(pieces)
    if paramstyle in ("format", "pyformat"):
        return "%s".join(piece.replace("%", "%%") for piece in pieces)
    return pieces[0] + "".join(f":{number}{piece}" for number, piece in enumerate(pieces[1:], 1))
