"""A formula's tree comes back from its text, and any other text is refused by name."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantrank.config.formula import Operation, parse_formula, tags_in

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")  # Python remarks on "1if" as it is refused

PLAIN = ["x", "FIC1.PV", "µ", "log", "e5"]
QUOTED = ["CO2 (t)", "it's", 'a "b"', "if", "1st", "a\\n", "# 3", "ﬁ"]


def operations(terms):
    one = st.builds(Operation, st.sampled_from(["negative", "abs", "sqrt", "log", "exp"]), st.tuples(terms))
    signs = st.sampled_from(["+", "-", "*", "/", "**", "min", "max"])
    return one | st.builds(Operation, signs, st.tuples(terms, terms))


TERMS = st.recursive(
    st.sampled_from(PLAIN + QUOTED) | st.floats(0, 1e300).map(abs), operations, max_leaves=12
)
FORMULAS = TERMS.filter(tags_in)
runs = settings(max_examples=4 * settings().max_examples)


def spell(term, space):
    if not isinstance(term, Operation):
        return f"`{term}`" if term in QUOTED else str(term)
    operands = [spell(operand, space) for operand in term.operands]
    if term.operator.isalpha():
        return (
            f"(-{operands[0]})"
            if term.operator == "negative"
            else f"{term.operator}({f',{space}'.join(operands)})"
        )
    return f"({f'{space}{term.operator}{space}'.join(operands)})"


@runs
@given(FORMULAS, st.sampled_from(["", " ", "\n  ", "\t", "\r\n"]))
def test_a_formula_comes_back_as_written(term, space):
    assert parse_formula(spell(term, space)) == term


@runs
@given(
    FORMULAS,
    st.integers(0, 60),
    st.integers(0, 3),
    st.text(max_size=2) | st.sampled_from([*"()`'#,.0\0", " if"]),
)
def test_a_damaged_formula_is_read_or_refused(term, place, length, junk):
    text = spell(term, " ")
    try:
        assert tags_in(parse_formula(text[:place] + junk + text[place + length :]))
    except ValueError as error:
        assert "formula" in str(error)
