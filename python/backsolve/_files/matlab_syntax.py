"""The part of MATLAB's grammar that genFunction uses, from text to a tree."""

import re
from typing import Any, NamedTuple, NoReturn

import numpy as np

MOST_TOKENS = 100_000  # a matrix of numbers is one

_NUMBER = r"(?:\d++(?:\.(?![*/^'])\d*+)?|\.\d++)(?:[eE][-+]?\d++)?"
_TOKEN = re.compile(
    rf"""(?P<space>[ \t\v]*+)(?:
        (?P<matrix>\[(?:[ \t\v\n,;]*+[-+]?{_NUMBER}(?=[ \t\v\n,;\]]))*+[ \t\v\n,;]*+\])
        | (?P<number>{_NUMBER})
        | (?P<name>[A-Za-z]\w*+)
        | (?P<text>(?<![\w)\]}}'.])'[^'\n]*+')
        | (?P<symbol>\.[*/^']|[=~<>]=|&&|\|\||.|\Z)
    )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_LEVELS = ("||", "&&", "|", "&", "== ~= < <= > >=", ":", "+ -", "* / .* ./", "^ .^")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
_CLOSING = {"(": ")", "{": "}", "[": "]"}
_SEPARATORS, _BLOCK_ENDS = (";", ",", "\n"), ("end", "else", "elseif", "function", "")

Node = tuple[Any, ...]  # its kind, and then its parts


class Statement(NamedTuple):
    line: int
    node: Node  # ("=", targets, value), ("if", condition, body, otherwise) or ("for", name, values, body)


class Function(NamedTuple):
    parameters: list[str]
    results: list[str]
    body: list[Statement]


class _Token(NamedTuple):
    kind: str
    text: str
    line: int
    follows_space: bool


def without_comments(text: str) -> str:
    """A line that is continued ends in a vertical tab, so that lines can still be counted."""
    lines, depth = [], 0
    for line in text.split("\n"):
        depth += line.strip() == "%{"
        code, dots, _ = ("" if depth else line).partition("%")[0].partition("...")
        lines.append(code + ("\v" if dots else "\n"))
        depth -= depth and line.strip() == "%}"
    return "".join(lines)


def parse(code: str) -> dict[str, Function]:
    """A file's functions in order, from its text without comments."""
    parser, functions = _Parser(code), {}
    while parser.skip_separators():
        name, function = parser.function()
        if name in functions:
            raise ValueError(f"it defines {name} twice")
        functions[name] = function
    return functions


class _Parser:
    def __init__(self, code: str) -> None:
        self.tokens: list[_Token] = []
        self.at, line = 0, 1
        for match in _TOKEN.finditer(code):
            kind = str(match.lastgroup)
            self.tokens.append(_Token(kind, match[kind], line, bool(match["space"])))
            line += match[0].count("\n") + match[0].count("\v")
            if len(self.tokens) > MOST_TOKENS:
                raise ValueError(f"it has more than {MOST_TOKENS:,} words and symbols outside its matrices")

    @property
    def next(self) -> _Token:
        return self.tokens[self.at]

    def take(self, *texts: str) -> str:
        """The next token if it is one of these."""
        text = self.next.text if self.next.text in texts else ""
        self.at += bool(text)
        return text

    def expect(self, text: str) -> None:
        if not self.take(text):
            self.refuse(repr(text))

    def refuse(self, expected: str) -> NoReturn:
        found = f"{self.next.text!r:.40}" if self.next.text else "the end of the file"
        raise ValueError(f"line {self.next.line} has {found} where genFunction would write {expected}")

    def skip_separators(self) -> bool:
        """Whether anything follows them."""
        while self.take(*_SEPARATORS):
            pass
        return bool(self.next.text)

    def name(self) -> str:
        if self.next.kind != "name" and self.next.text != "~":
            self.refuse("a name")
        return self.take(self.next.text)

    def names(self, closing: str) -> list[str]:
        names = []
        while not self.take(closing):
            names.append(self.name())
            self.take(",")
        return names

    def results(self) -> list[str]:
        return self.names("]") if self.take("[") else [self.name()]

    def function(self) -> tuple[str, Function]:
        self.expect("function")
        results = self.results()
        self.expect("=")
        name = self.name()
        function = Function(self.names(")") if self.take("(") else [], results, self.block())
        self.take("end")
        return name, function

    def block(self) -> list[Statement]:
        statements = []
        while self.skip_separators() and self.next.text not in _BLOCK_ENDS:
            statements.append(Statement(self.next.line, self.statement()))
        return statements

    def statement(self) -> Node:
        if self.take("if"):
            return self.branches()
        if self.take("for"):
            name = self.name()
            self.expect("=")
            loop = ("for", name, self.expression(), self.block())
            self.expect("end")
            return loop
        start = self.at
        targets = [("name", name) for name in self.results()] if self.next.text == "[" else [self.postfixed(False)]
        if not self.take("="):
            self.at = start
            self.refuse("an assignment")
        value = self.expression()
        if self.next.text not in _SEPARATORS:
            self.refuse("the end of a statement")
        return ("=", targets, value)

    def branches(self) -> Node:
        condition, body, line = self.expression(), self.block(), self.next.line
        if self.take("elseif"):
            return ("if", condition, body, [Statement(line, self.branches())])
        otherwise = self.block() if self.take("else") else []
        self.expect("end")
        return ("if", condition, body, otherwise)

    def expression(self, in_list: bool = False, least: int = 0) -> Node:
        """In a list, spaces matter: [a -b] has two elements, and [a - b] has one."""
        if sign := self.take("-", "+", "~"):
            left: Node = ("sign", sign, self.expression(in_list, _PRECEDENCE["^"]))
        else:
            left = self.postfixed(in_list)
        while (level := _PRECEDENCE.get(symbol := self.next.text, -1)) >= least:
            if in_list and symbol in "+-" and self.next.follows_space and not self.tokens[self.at + 1].follows_space:
                break
            self.at += 1
            if "^" not in symbol:
                right = self.expression(in_list, level + 1)
            else:  # a^-b^c is (a^-b)^c, and a^b' is (a^b)'
                right = ("sign", self.take("-") or "+", self.postfixed(in_list, transposes=False))
            left = (":", *left[1:], right) if symbol == left[0] == ":" else (symbol, left, right)
        return left

    def postfixed(self, in_list: bool, transposes: bool = True) -> Node:
        node = self.primary()
        while not (in_list and self.next.follows_space):
            if opening := self.take("(", "{"):
                node = (opening, node, self.arguments(_CLOSING[opening]))
            elif self.take("."):
                node = (".", node, self.name())
            elif transposes and self.take("'", ".'"):
                node = ("'", node)
            else:
                break
        return node

    def arguments(self, closing: str) -> list[Node]:
        arguments: list[Node] = []
        while not self.take(closing):
            if arguments:
                self.expect(",")
            arguments.append(("constant", ":") if self.take(":") else self.expression())
        return arguments

    def primary(self) -> Node:
        token = self.next
        if self.take("@"):
            return ("@", self.name())
        if self.take("("):
            inner = self.expression()
            self.expect(")")
            return ("sign", "+", inner)
        if opening := self.take("[", "{"):
            rows: list[list[Node]] = [[]]
            while not self.take(_CLOSING[opening]):
                if self.take(";", "\n"):
                    rows.append([])
                elif not self.take(","):
                    rows[-1].append(self.expression(in_list=True))
            return ("matrix" if opening == "[" else "cell", [row for row in rows if row])
        if token.kind == "symbol":
            self.refuse("a value")
        self.at += 1
        if token.kind == "name":
            return ("name", token.text)
        return ("constant", token.text[1:-1] if token.kind == "text" else _numbers(token))


def _numbers(token: _Token) -> Any:
    lines = re.split("[;\n]", token.text.strip("[]").replace(",", " "))
    rows = [np.array(words, float) for words in map(str.split, lines) if words]
    if len(set(map(len, rows))) > 1:
        raise ValueError(f"line {token.line} has a matrix whose rows differ in length")
    return np.array(rows) if rows else np.zeros((0, 0))
