"""Programs written for a release keep working: names and arguments may only be added."""

import pytest
from released import kept
from released_api import parameters, surface

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def takes_every_call(old, new):
    """Whether each call that fits the old parameters fits the new ones, and means the same."""
    by_name = {each[0]: each for each in new}
    for position, (name, kind, *default) in enumerate(old):
        if kind.startswith("VAR"):
            here = new[position:][:1] if kind == "VAR_POSITIONAL" else new[-1:]
            if [each[1] for each in here] != [kind]:
                return False
            continue
        now = next(iter(new[position:]), None) if kind in POSITIONAL else by_name.get(name)
        if now is None or now[1] not in (kind, "POSITIONAL_OR_KEYWORD"):
            return False
        if (now[0] != name and kind != "POSITIONAL_ONLY") or (default and now[2:] != default):
            return False
        by_name.pop(now[0], None)
    return all(default or kind.startswith("VAR") for _, kind, *default in by_name.values())


def test_every_name_and_signature_is_kept():
    old, new = kept("api"), surface()
    assert sorted(old.keys() - new.keys()) == []
    called = (name for name, each in old.items() if each is not None)
    assert [name for name in called if new[name] is None or not takes_every_call(old[name], new[name])] == []


@pytest.mark.parametrize(
    ("changed", "is_compatible"),
    [
        (lambda a, b=1, *, c=2, **more: 0, True),
        (lambda a=0, b=1, c=2, d=3, *, e=4, **others: 0, True),
        (lambda a, d=0, b=1, *, c=2, **more: 0, False),
        (lambda a, *, b=1, c=2, **more: 0, False),
        (lambda a, /, b=1, *, c=2, **more: 0, False),
        (lambda z, b=1, *, c=2, **more: 0, False),
        (lambda a, b, *, c=2, **more: 0, False),
        (lambda a, b=1, *, c=3, **more: 0, False),
        (lambda a, b=1, *, c=2, d, **more: 0, False),
        (lambda a, b=1, **more: 0, False),
        (lambda a, b=1, *, c=2: 0, False),
    ],
)
def test_what_counts_as_compatible(changed, is_compatible):
    old = parameters(lambda a, b=1, *, c=2, **more: 0)
    assert takes_every_call(old, parameters(changed)) == is_compatible
