"""The guard of `make lint`, on a small project that is released and then edited."""

import shutil
import subprocess
import sys

import pytest

from node_labeler_assets import ROOT
from node_labeler_release.__main__ import main
from node_labeler_release.stack import read_template

PROJECT = {
    "pyproject.toml": """
project.scripts.shop = "shop.cli:app"
tool.hatch.build.targets.wheel.packages = ["shop", "extra"]
""",
    "extra/__init__.py": "",
    "shop/__init__.py": "from shop.goods import Item\n__all__ = ['Item']",
    "shop/empty.py": "",
    "shop/_new.py": "def ship(item): ...\nclass Van:\n    def load(self): ...",
    "shop/goods.py": """
import json
from dataclasses import dataclass
from enum import Enum
from functools import cache

LIMIT = 5
_SECRET = 1
class Size(Enum):
    SMALL = 1
    LARGE = 2
class SoldOut(Exception): pass
@dataclass
class Item:
    name: str
    price: int = 0
    stock: int = 0
class Base:
    def close(self): ...
class Till(Base):
    def __init__(self, owner):
        self.cash = 0
    def __enter__(self): ...
    def ring(self, item): ...
    @property
    def total(self): ...
    @classmethod
    def open(cls, hour): ...
class Van:
    def load(self): ...
def ship(item): ...
def order(item, count=1, *, gift=False): ...
def wrap(paper, /, *items, **notes): ...
@cache
def find(name): ...
""",
    "shop/cli.py": """
from typing import Literal
from typer import Argument, Option, Typer
app = Typer()
@app.command("buy")
def _buy(
    item: str = Argument("tea"),
    fast: bool = Option(False, "--fast", "-f"),
    pay: Literal["cash", "card"] = Option("cash"),
): ...
@app.command("sell")
def _sell(): ...
""",
    "template.yaml": """
Transform: AWS::Serverless-2016-10-31
Parameters:
  Town: {Type: String, Default: Leeds}
Resources:
  Orders: {Type: AWS::SQS::Queue}
  Clerk:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: .
      Handler: app.handler
      Runtime: python3.13
      Events:
        Daily: {Type: Schedule, Properties: {Schedule: rate(1 day)}}
Outputs:
  Address: {Value: here}
""",
    "terraform/main.tf": """
variable "street" {}
variable "floors" {
  # One is enough for most shops.
  default = 1
}
output "door" { value = 1 }
""",
    "terraform/modules/sign/main.tf": 'variable "colours" { default = ["red", "gold"] }',
}
FIRST_RECORD = """
[module extra]
[module shop.empty]
[module shop.goods]
LIMIT
Item(name, price=..., stock=...)
Size(value)
SoldOut(*args)
Till(owner)
Van()
find(name)
order(item, count=..., *, gift=...)
ship(item)
wrap(paper, /, *items, **notes)
[class shop.goods.Item]
name price stock
[class shop.goods.Size]
LARGE SMALL
[class shop.goods.Till]
cash total
__enter__()
close()
open(hour)
ring(item)
[class shop.goods.Van]
load()
"""
"""The shop's first release declared nothing, so all of its names count."""
ORDER = "item, count=1, *, gift=False"


@pytest.fixture(scope="module")
def templates():
    """SAM's transform is slow, and most edits leave the template as it is."""
    return {}


@pytest.fixture
def guard(tmp_path, monkeypatch, capsys, templates):
    def read_once(path):
        if (text := path.read_text()) not in templates:
            templates[text] = read_template(path)
        return templates[text]

    monkeypatch.setattr("node_labeler_release.__main__.read_template", read_once)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(*flags):
        try:
            return main([str(tmp_path / "record"), f"--root={tmp_path}", *flags]), capsys.readouterr().err
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] in {"shop", "extra"}]:
                del sys.modules[name]

    for name, text in (PROJECT | {"record": FIRST_RECORD}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text)
    assert run("--write") == (0, "")
    return run


@pytest.fixture
def edit(tmp_path):
    def replace(old, new):
        (path,) = (tmp_path / n for n in PROJECT if "_new" not in n and old in (tmp_path / n).read_text())
        path.write_text(path.read_text().replace(old, new))

    return replace


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        (', "extra"', "", "module extra is gone"),
        ("from shop.goods import Item\n", "", "module shop: Item is gone"),
        ("LIMIT", "MOST", "module shop.goods: LIMIT is gone"),
        ("LIMIT = 5", "LIMIT: int", "LIMIT is gone"),
        ("def ship", "def send", "ship is gone"),
        ("class SoldOut", "class Empty", "SoldOut is gone"),
        ("LARGE", "BIG", "class shop.goods.Size: LARGE is gone"),
        ("def ring", "def _ring", "class shop.goods.Till: ring is gone"),
        ("def total", "def sum", "total is gone"),
        ("__enter__", "_enter", "__enter__ is gone"),
        ("self.cash", "self._cash", "cash is gone"),
        ("Till(Base)", "Till", "class shop.goods.Till: close is gone"),
        ("    stock: int = 0\n", "", "class shop.goods.Item: stock is gone"),
        ("    @property\n", "", "total must now be called"),
        ("    def ring", "    @property\n    def ring", "ring can no longer be called"),
        ("    price", "    code: int = 0\n    price", "price is no longer parameter 2"),
        ("price: int = 0", "price: int", "price is now required"),
        ("self, owner", "self, keeper", "Till(owner): owner can no longer be passed by name"),
        ("ring(self, item)", "ring(self, item, tax)", "tax is now required"),
        ("cls, hour", "cls", "hour is no longer parameter 1"),
        ("find(name)", "find(key)", "name can no longer be passed by name"),
        ("Exception): pass", "Exception):\n    def __init__(self, item): ...", "item is now required"),
        (ORDER, "item, count=1", "gift can no longer be passed by name"),
        (ORDER, "item, /, count=1, *, gift=False", "item can no longer be passed by name"),
        (ORDER, "item, *, count=1, gift=False", "count is no longer parameter 2"),
        (ORDER, "item, gift=False, count=1", "count is no longer parameter 2"),
        (ORDER, "item, count=1, *, gift", "gift is now required"),
        ("*items, ", "", "*args is gone"),
        (", **notes", "", "**kwargs is gone"),
        ("*items", "bow=None, *items", "bow takes the place of *args"),
        ("scripts.shop", "scripts.store", "command shop is gone"),
        ('"sell"', '"vend"', "command shop sell is gone"),
        ('"--fast"', '"--quick"', "command shop buy: --fast is gone"),
        (', "-f"', "", "-f is gone"),
        ("fast: bool", "fast: str", "--fast is gone"),
        (', "card"', "", "--pay=card is gone"),
        ('Option("cash")', "Option()", "--pay= is now required"),
        ('Argument("tea")', 'Option("tea")', "argument-1 is gone"),
        ("_sell()", "_sell(item: str)", "argument-1 is now required"),
        ("Town:", "City:", "stack parameters: Town is gone"),
        (", Default: Leeds", "", "stack parameters: Town is now required"),
        ("Parameters:", "Parameters:\n  Street: {Type: String}", "Street is now required"),
        ("Orders:", "Queue:", "stack logical ids: Orders is gone"),
        ("Daily:", "Nightly:", "stack logical ids: ClerkDaily is gone"),
        ("Address:", "Place:", "stack outputs: Address is gone"),
        ('"street"', '"road"', "variables terraform: street is gone"),
        ("default = 1", "default = 2", "floors no longer defaults to 1"),
        ("default = 1", "", "floors is now required"),
        ('output "door"', 'variable "lane" {}\noutput "door"', "lane is now required"),
        ('"door"', '"gate"', "outputs terraform: door is gone"),
        ('"red", ', "", "variables terraform/modules/sign: colours no longer defaults to"),
    ],
)
def test_each_kind_of_loss_fails_and_is_named(guard, edit, old, new, told):
    edit(old, new)
    code, errors = guard()
    assert code == 1
    assert told in errors


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LIMIT = 5", "LIMIT = 6\nMORE = 7"),
        ("_SECRET = 1", ""),
        ("import json", ""),
        ("def ship(item): ...", "from shop._new import ship"),
        ("class Van:\n    def load(self): ...", "from shop._new import Van"),
        ("class Van:\n    def load(self): ...", "from shop import _new\nclass Van(_new.Van): pass"),
        ("self.cash = 0", "pass\n    @property\n    def cash(self): ..."),
        ("    stock: int = 0\n", "    stock: int = 1\n    code: int = 0\n"),
        (ORDER, "item=None, count=2, gift=False, *, note=''"),
        ("paper, /", "foil, /"),
        ("Parameters:", "Parameters:\n  Street: {Type: String, Default: ''}"),
        ("_sell()", "_sell(cheap: bool = False)"),
        ('"street" {}', '"street" { default = "" }\nvariable "lane" { default = null }'),
    ],
)
def test_a_change_that_breaks_no_user_passes(guard, edit, old, new):
    edit(old, new)
    assert guard() == (0, "")


def test_a_deleted_module_fails(guard, tmp_path):
    (tmp_path / "shop/empty.py").unlink()
    code, errors = guard()
    assert (code, errors.splitlines()[0]) == (1, "module shop.empty is gone")


def test_the_next_record_adds_only_what_is_declared(guard, edit, tmp_path):
    before = (tmp_path / "record").read_text()
    edit("def ship(item): ...", "def ship(item, fast=False): ...\nNEW = 1")
    edit("    def ring", "    def count(self): ...\n    def ring")
    (tmp_path / "shop/inner.py").write_text("def helper(): ...")
    assert (guard("--write"), (tmp_path / "record").read_text()) == ((0, ""), before)

    edit("import Item\n__all__ = ['Item']", "import Item, NEW\n__all__ = ['Item', 'NEW']")
    assert guard("--write") == (0, "")
    assert set((tmp_path / "record").read_text().splitlines()) - set(before.splitlines()) == {"NEW"}


def test_the_next_record_hides_no_loss(guard, edit, tmp_path):
    before = (tmp_path / "record").read_text()
    edit("def ship(item): ...", "")
    code, errors = guard("--write")
    assert (code, (tmp_path / "record").read_text()) == (1, before)
    assert errors.splitlines()[0] == "module shop.goods: ship is gone"


@pytest.mark.parametrize("content", [None, "", "LIMIT"])
def test_a_missing_or_damaged_record_does_not_pass(tmp_path, capsys, content):
    if content is not None:
        (tmp_path / "record").write_text(content)
    with pytest.raises(SystemExit, match="2"):
        main([str(tmp_path / "record")])
    assert "Restore it" in capsys.readouterr().err


def test_a_copy_of_this_project_with_no_git_history_is_held_to_the_committed_record(tmp_path):
    for name in ["layers", "tools", "functions", "manifests", "terraform"]:
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ["pyproject.toml", "template.yaml", "released.txt"]:
        shutil.copy(ROOT / name, tmp_path)
    with (tmp_path / "layers/labeler/node_labeler/own_keys.py").open("a") as module:
        module.write("\ndef is_gated(node, key): ...\n")

    command = [sys.executable, "-m", "node_labeler_release", "released.txt"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 1
    assert done.stderr.splitlines()[:2] == [
        "module node_labeler.markers: is_gated(node): key is now required",
        "",
    ]
