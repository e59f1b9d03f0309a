"""What the reference shows: a Griffe extension that trims the classes, and a MkDocs hook that finds more.

Names come from ``__all__`` of the modules on the page, and from the types that those names return.
"""

import ast
import re

import griffe

MODULE = re.compile(r"^::: (\S+)$", re.MULTILINE)
RETURNED = "<!-- returned classes -->"
DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
NUMPY_SECTION = re.compile(r"^(\w+)\n-{3,}$", re.MULTILINE)
NUMPY_ENTRY = re.compile(r"^(\w+(?:, \w+)*) : ", re.MULTILINE)

PROTOCOLS = {"__getitem__", "__iter__", "__len__"}
# These take the compiler's own objects: users get them back, and never build them.
NOT_BUILT = {"Condition", "DecodedSample", "Expr", "Guarantee", "Model", "PrecisionReport", "Result"}
NOT_BUILT |= {"Solution", "of_samples"}


def on_page_markdown(markdown, config, **_):
    if RETURNED not in markdown:
        return markdown
    handler = config.plugins["mkdocstrings"].get_handler("python")
    modules = [handler.collect(name, handler.get_options({})) for name in MODULE.findall(markdown)]
    kinds = returned(exported(modules))
    blocks = (f"::: {kind.path}\n    options: {{show_root_heading: true}}\n" for kind in kinds)
    return markdown.replace(RETURNED, "\n".join(blocks))


def exported(modules):
    return [module[str(name)] for module in modules for name in module.exports or ()]


def returned(names):
    """The classes that users reach from these names, but do not import."""
    known, found, pending = {each.canonical_path for each in names}, [], list(names)
    while pending:
        item = pending.pop()
        if item.is_class:
            pending += (member for name, member in item.members.items() if is_shown(name))
            continue
        if item.is_module:
            continue
        for kind in classes_in(item.returns if item.is_function else item.annotation, item.package):
            if kind.path not in known:
                known.add(kind.path)
                found.append(kind)
                pending.append(kind)
    return sorted(found, key=lambda kind: kind.name)


def is_shown(member):
    return member in PROTOCOLS or not (member.startswith("_") or member in NOT_BUILT)


def classes_in(annotation, package):
    for part in annotation.iterate() if isinstance(annotation, griffe.Expr) else ():
        if isinstance(part, griffe.ExprName) and part.canonical_path.startswith(f"{package.name}."):
            item = package[part.canonical_path.partition(".")[2]]
            item = item.final_target if item.is_alias else item
            if item.is_class and item.runtime:
                yield item


def modules_in(package):
    yield package
    for member in package.members.values():
        if not member.is_alias and member.is_module:
            yield from modules_in(member)


class Reference(griffe.Extension):
    def on_object(self, *, obj, **_):
        """Docstrings are plain text, with doctests and scikit-learn's sections. Make them Markdown."""
        if obj.docstring:
            text = DOCTEST.sub(r"\n```pycon\n\g<0>\n```", obj.docstring.value)
            obj.docstring.value = NUMPY_ENTRY.sub(r"- `\1`: ", NUMPY_SECTION.sub(r"**\1**\n", text))

    def on_class_members(self, *, node, cls, **_):
        """Griffe misses ``self.a, self.b = …``. Add those attributes that the class's docstring names."""
        text = cls.docstring.value if cls.docstring else ""
        for each in ast.walk(node):
            is_set = isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)
            if is_set and each.attr not in cls.members and f"``{each.attr}``" in text:
                cls.set_member(each.attr, griffe.Attribute(each.attr, lineno=each.lineno))

    def on_package(self, *, pkg, **_):
        self.on_object(obj=pkg)  # Griffe calls it only for the members
        names = [each.final_target if each.is_alias else each for each in exported(modules_in(pkg))]
        ancestors = {kind: kind.mro() for kind in names if kind.is_class}
        for kind, bases in ancestors.items():
            hide_private_bases(kind, bases, ancestors)
        for kind in [*ancestors, *returned(names)]:
            hide_private_members(kind, is_built=kind in ancestors and kind.name not in NOT_BUILT)


def hide_private_bases(kind, bases, public):
    """The class takes over their constructor and documented members, and names its first public ancestor."""
    shown_above = {name for base in bases if base in public for name in base.all_members}
    for base in bases:
        if base in public:
            kind.bases = [griffe.ExprName(base.name, base.parent)]
            break
        kind.bases = []
        for name, member in base.members.items():
            if name not in kind.members and (
                name == "__init__" or (member.docstring and name not in shown_above)
            ):
                kind.set_member(name, griffe.Alias(name, member))


def hide_private_members(kind, is_built):
    for name, member in list(kind.members.items()):
        if not (is_shown(name) or (is_built and name == "__init__")):
            kind.del_member(name)
        elif member.is_attribute:
            member.value = None
