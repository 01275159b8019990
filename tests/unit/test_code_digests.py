"""Which edits outdate a step: all that can change its result, and no others."""

import pytest

from secondsight.runtime import code
from secondsight.runtime.files import read_json
from secondsight.workflow import plan, versions
from secondsight.workflow.call import Call
from secondsight.workflow.runner import run

SOURCES = {
    "__init__.py": "",
    "area/__init__.py": "from secondsight.area.losses import loss as exported",
    "area/train.py": '''
"""Trains."""
import torch
from torch.nn.functional import relu as activation
from secondsight import area, options
from . import views
from .losses import loss

def train(members: options.Members, problems):
    from secondsight.area.late import imported_late
    if not members:
        raise UserError("No members.")
    problems.append(f"{members} is odd")
    print("Started.")
    print("header", file=members.log)
    return activation(loss(1)), getattr(views, members.view), imported_late, area.exported

def unused():
    return 1
''',
    "area/losses.py": """
WEIGHTS = {"dice": 1}
WEIGHTS["kl"] = 2
KINDS = []
def register(kind): KINDS.append(kind)
@register
def never_named(): return 3
def _helper(x): return torch.einsum("a b -> b a", x)
def loss(x): return _helper(x) * WEIGHTS["dice"]
def other_loss(x): return 4
""",
    "area/views.py": "def mirrored(x): return x.flip(3)",
    "area/late.py": "imported_late = 5",
    "options.py": "class Members:\n    count: int = 4\nclass Tables:\n    quote = False",
}


@pytest.fixture
def edit(here, monkeypatch):
    """Puts a small package in the real one's place. Gives whether an edit changed the digest."""
    for name, text in SOURCES.items():
        (here / name).parent.mkdir(exist_ok=True)
        (here / name).write_text(text)
    monkeypatch.setattr(code, "PACKAGE", here)

    def changes(name, old, new):
        before, text = code.code_digest("area.train:train"), (here / name).read_text()
        assert old in text
        (here / name).write_text(text.replace(old, new))
        code.forget()
        return code.code_digest("area.train:train") != before

    code.forget()
    yield changes
    code.forget()


@pytest.mark.parametrize(
    "name, old, new",
    [
        ("area/train.py", "loss(1)", "loss(2)"),
        ("area/train.py", "relu as", "gelu as"),
        ("area/train.py", "if not members", "if members"),
        ("area/train.py", '"header"', '"title"'),
        ("area/losses.py", "a b -> b a", "a b -> a b"),
        ("area/losses.py", '{"dice": 1}', '{"dice": 0}'),
        ("area/losses.py", '["kl"] = 2', '["kl"] = 0'),
        ("area/losses.py", "return 3", "return 0"),
        ("area/__init__.py", "import loss", "import other_loss"),
        ("area/views.py", "flip(3)", "flip(2)"),
        ("area/late.py", "5", "6"),
        ("options.py", "= 4", "= 8"),
    ],
)
def test_an_edit_that_can_change_the_result_is_noticed(edit, name, old, new):
    assert edit(name, old, new)


@pytest.mark.parametrize(
    "name, old, new",
    [
        ("area/train.py", '"""Trains."""', '# A remark.\n"""Trains a network."""'),
        ("area/train.py", "No members.", "There is no member."),
        ("area/train.py", "is odd", "is strange"),
        ("area/train.py", "Started.", "Begun."),
        ("area/train.py", "return 1", "return 2"),
        ("area/train.py", "import torch", "import os\nimport torch"),
        ("area/train.py", "from .losses", "from secondsight.area.losses"),
        ("area/losses.py", "return 4", "return 0"),
        ("options.py", "False", "True"),
    ],
)
def test_any_other_edit_is_not(edit, name, old, new):
    assert not edit(name, old, new)


def test_a_release_outdates_a_step_unless_it_declares_the_same_results(edit, here, monkeypatch):
    monkeypatch.setattr(versions, "DECLARED", here / "versions.json")
    versions.DECLARED.write_text("{}")
    call = Call("area.train:train", outputs={"model": "model"})
    (here / "model").touch()
    versions.declare([call.function])
    call.write_receipt(call.origin(), call.files)

    edit("area/train.py", "loss(1)", "loss(2 - 1)")
    assert call.outdated() == "its code changed"
    versions.declare([call.function], same_results=[call.function])
    assert not run(call)

    edit("area/train.py", "loss(2 - 1)", "loss(2)")
    versions.declare([call.function])
    assert call.outdated() == "its code changed"
    assert read_json(versions.DECLARED)[call.function]["version"] == 2


@pytest.mark.slow
def test_every_steps_code_is_declared_for_the_release():
    functions = {step.function for step in plan.STEPS.values()}
    undeclared = sorted(each for each in functions if not versions.version_of(each))
    assert not undeclared, "run `make versions`: docs/extending.md"
