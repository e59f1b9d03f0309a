"""Reading a derivation's plain text as a reader would, with nothing but what it prints."""

import ast
import itertools
import re

_TOKEN = re.compile(r"sum_\{.*?\}|\d[\d.]*(?:e[-+]\d+)?|\*\*|\.bit\d*|[A-Za-z_][\w]*'*|\S")


def paragraphs(text):
    """Lines that were broken are joined again."""
    found = []
    for line in text.splitlines():
        indent = len(line) - len(line.lstrip())
        if found and indent == found[-1][0] + 4:
            found[-1][1] += " " + line.strip()
        else:
            found.append([indent, line.strip()])
    return [each for _, each in found]


def literal(text):
    return ast.literal_eval(re.sub(r"(\d+)/(\d+)", lambda m: repr(int(m[1]) / int(m[2])), text))


def definitions(text):
    """Each index's values, and each table, by name. None may be given twice."""
    known = {}
    for paragraph in paragraphs(text):
        for phrase in paragraph.removeprefix("where ").split("; ") if paragraph.startswith("where ") else ():
            if match := re.fullmatch(r"([\w']+) in \{([\d, .]*)\}", phrase):
                head, _, last = match[2].partition(", ..., ")
                value = [float(each) for each in head.split(",")]
                if last and all(each.is_integer() for each in value):
                    value = range(
                        int(value[0]), int(float(last)) + 1, int(value[1] - value[0]) if value[1:] else 1
                    )
            elif match := re.fullmatch(r"([\w']+) = ([\[{].*[\]}])(?: and 0 elsewhere)?", phrase):
                value = literal(match[2])
            else:
                continue
            assert match[1] not in known, f"{match[1]} is defined twice"
            known[match[1]] = value
    return known


class Reader:
    """``unknown`` gives the value of a bit from its text, such as ``z1[2].bit0``."""

    def __init__(self, known, unknown):
        self.known, self.unknown = known, unknown

    def value(self, formula):
        self.tokens = [*_TOKEN.findall(formula), ""][::-1]
        total = self.total()
        assert self.tokens == [""], formula
        return total({})

    def take(self, *wanted):
        return self.tokens.pop() if self.tokens[-1] in wanted else None

    def total(self):
        terms = [(self.take("-") or "+", self.product())]
        while sign := self.take("+", "-"):
            terms.append((sign, self.product()))
        return lambda at: sum(term(at) * (1 if sign == "+" else -1) for sign, term in terms)

    def product(self):
        left, sign = self.power(), self.take("*", "/")
        if sign == "/":
            top, bottom, sign = left, self.power(), self.take("*")
            left = lambda at: top(at) / bottom(at)  # noqa: E731
        if not sign:
            return left
        right = self.product()
        return lambda at: (first := left(at)) and first * right(at)

    def power(self):
        base = self.primary()
        if not self.take("**"):
            return base
        exponent = self.primary()
        return lambda at: base(at) ** exponent(at)

    def bracketed(self):
        inner = self.total()
        assert self.take(")")
        return inner

    def subscripts(self):
        found = []
        while self.take("," if found else "["):
            found.append(self.total())
        assert not found or self.take("]")
        return lambda at: tuple(int(each(at)) for each in found)

    def primary(self):
        token = self.tokens.pop()
        if token == "(":
            return self.bracketed()
        if token[0].isdigit():
            return lambda at: float(token)
        if token.startswith("sum_"):
            names, _, within = token[5:-1].partition(" in ")
            names, body = names.strip("()").split(","), self.primary()
            points = self.known[within] if within else list(itertools.product(*map(self.known.get, names)))
            return lambda at: sum(body(at | dict(zip(names, each, strict=True))) for each in points)
        if self.take("("):
            bit = self.bracketed()
            return lambda at: 2 * bit(at) - 1
        place, bit, position = self.subscripts(), None, None
        if self.tokens[-1].startswith(".bit"):
            bit, position = self.tokens.pop(), self.subscripts()

        def look_up(at):
            if token in at:
                return at[token]
            if bit:
                return self.unknown(token, place(at), int(bit[4:] or position(at)[0]))
            if not place(at) or token not in self.known:
                return self.unknown(token, place(at), None)
            table, key = self.known[token], place(at)
            if isinstance(table, dict):
                return table.get(key if key[1:] else key[0], 0)
            for each in key:
                table = table[each]
            return table

        return look_up
