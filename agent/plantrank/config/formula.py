"""Reads a formula into a tree of arithmetic. Nothing in it is ever run as Python."""

import ast
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

MAX_LENGTH = 2000
MAX_DEPTH = 100

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_ARGUMENT_COUNTS = {"abs": 1, "sqrt": 1, "log": 1, "exp": 1, "min": 2, "max": 2}
_QUOTED = re.compile(r"""(["'`])(.+?)\1""")
_HINT = (
    "use tags, numbers, + - * / **, brackets, abs(x), sqrt(x), log(x), exp(x), min(x, y) and max(x, y), "
    "and put a tag in `backticks` if its name has spaces or signs"
)


@dataclass(frozen=True)
class Operation:
    operator: str
    operands: tuple["Term", ...]


Term: TypeAlias = Operation | str | float  # text is a tag's name


def parse_formula(text: str) -> Term:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a formula has at most {MAX_LENGTH:,} characters")
    # In brackets, so that it may span lines.
    source = "(" + _QUOTED.sub(lambda quoted: repr(quoted[2]), text) + ")"
    try:
        term = _term(ast.parse(source, mode="eval").body, source, depth=0)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"cannot read the formula {text!r}; {_HINT}") from None
    if not tags_in(term):
        raise ValueError(f"the formula {text!r} names no tag")
    return term


def tags_in(term: Term) -> list[str]:
    """Each tag once, in the order written."""
    if isinstance(term, Operation):
        return list(dict.fromkeys(tag for operand in term.operands for tag in tags_in(operand)))
    return [term] if isinstance(term, str) else []


def respelled(text: str, names: Mapping[str, str]) -> str:
    """The formula with each of these tags under its other name."""

    def respell(token: re.Match[str]) -> str:
        tag = token[2] or token[0]
        name = names.get(tag, tag)
        return token[0] if name == tag else f"`{name}`" if token[2] or not name.isidentifier() else name

    return re.sub(rf"{_QUOTED.pattern}|[\w.]++(?!\s*\()", respell, text)


def _term(node: ast.expr, source: str, depth: int) -> Term:
    def operation(operator: str, *operands: ast.expr) -> Operation:
        return Operation(operator, tuple(_term(operand, source, depth + 1) for operand in operands))

    if depth > MAX_DEPTH:
        raise ValueError(f"a formula has at most {MAX_DEPTH} operations in a chain; split it in two")
    written = ast.get_source_segment(source, node) or ""
    match node:
        case ast.Constant(str(tag)):
            return tag
        case ast.Constant(int(number) | float(number)) if number <= sys.float_info.max:
            return float(number)
        case ast.Name() | ast.Attribute() if re.fullmatch(r"[\w.]+", written):
            return written
        case ast.UnaryOp(ast.USub(), operand):
            return operation("negative", operand)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return operation(_OPERATORS[type(operator)], left, right)
        case ast.Call(ast.Name(name), arguments, []) if _ARGUMENT_COUNTS.get(name) == len(arguments):
            return operation(name, *arguments)
    raise ValueError(f"{written!r} is not allowed in a formula; {_HINT}")
