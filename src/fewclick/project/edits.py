"""The changes that a user can make. Each says what the contents become, and what to call it when it is undone."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from fewclick.core.axes import Axes, Up
from fewclick.core.classes import Classes, as_code
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.project.contents import Click, Contents, Position
from fewclick.project.folder import with_colours

_MOST_NAME_LENGTH = 100
_JOINERS = "\u200c\u200d"  # invisible, but Persian and Indic names need them


@dataclass(frozen=True)
class Context:
    """`point` gives a row of a scan as a cloud of one point. `trained` are the classes of the trained model."""

    point: Callable[[int, int], Cloud]
    trained: Classes


@dataclass(frozen=True)
class LabelPoint:
    """With `moved_from`, that click goes."""

    kind: Literal["label"]
    scan: int
    row: int
    code: int
    moved_from: Position | None = None

    def apply(self, contents: Contents, context: Context) -> tuple[Contents, str]:
        from fewclick.geometry.scene import usable_points  # imports Numba, which the first picture must not wait for

        name, point = _name(contents, self.code), context.point(self.scan, self.row)
        labels_noise = contents.classes.select([contents.classes.codes.index(self.code)])
        if not usable_points(point, labels_noise).all():
            raise InputError("The file marks this point as noise, and it stays noise. Click another one.")
        if self.moved_from:
            contents = contents.without_click(self.scan, self.moved_from)
        x, y, z = point.xyz[0].tolist()
        done = f"moving a click on {name}" if self.moved_from else f"a click on {name}"
        return contents.with_click(Click(self.scan, (x, y, z), self.code)), done


@dataclass(frozen=True)
class ChangeClick:
    """With no `code`, the click goes."""

    kind: Literal["change_click"]
    scan: int
    xyz: Position
    code: int | None = None

    def apply(self, contents: Contents, context: Context) -> tuple[Contents, str]:
        rest = contents.without_click(self.scan, self.xyz)
        if self.code is None or rest == contents:
            return rest, "deleting a click"
        name = _name(contents, self.code)
        return rest.with_click(Click(self.scan, self.xyz, self.code)), f"changing a click to {name}"


@dataclass(frozen=True)
class AddClass:
    kind: Literal["add_class"]
    name: str

    def apply(self, contents: Contents, context: Context) -> tuple[Contents, str]:
        name, classes, trained = _tidy(self.name), contents.classes, context.trained
        if (at := classes.find(name)) is not None:
            raise InputError(f"There is already a class '{classes.names[at]}', with code {classes.codes[at]}.")
        # The trained network would take a new class for the removed one whose code it got.
        taken = classes.joined(trained.select(at for at, code in enumerate(trained.codes) if code not in classes.codes))
        offered = Classes.infer([name], taken)
        new = offered.select([offered.find(name) or 0])
        classes = Classes(classes.codes + new.codes, classes.names + new.names, (*classes.colours, ""))
        return replace(contents, classes=with_colours(classes)), f"adding {new.names[0]}"


@dataclass(frozen=True)
class ChangeClass:
    kind: Literal["change_class"]
    code: int
    part: Literal["name", "colour", "code"]
    value: str

    def apply(self, contents: Contents, context: Context) -> tuple[Contents, str]:
        old, classes = _name(contents, self.code), contents.classes
        codes, names, colours = list(classes.codes), list(classes.names), list(classes.colours)
        at = codes.index(self.code)
        if self.part == "name":
            names[at] = _tidy(self.value)
            if classes.find(names[at]) not in (None, at):
                raise InputError(f"There is already a class '{names[at]}'.")
        elif self.part == "colour":
            if not re.fullmatch("#[0-9a-f]{6}", self.value):
                raise InputError(f"Colours are written #rrggbb, not '{self.value}'.")
            colours[at] = self.value
        elif (code := as_code(self.value)) is None:
            raise InputError(f"A code is a whole number, not '{self.value}'.")
        else:
            codes[at] = code
        if as_code(names[at]) not in (None, codes[at]):
            raise InputError(f"A class called '{names[at]}' would be taken for a code. Give it a name with a letter.")
        clicks = tuple(replace(own, code=codes[at]) if own.code == self.code else own for own in contents.clicks)
        changed = replace(contents, classes=Classes(tuple(codes), tuple(names), tuple(colours)), clicks=clicks)
        return changed, f"changing the {self.part} of {old}"


@dataclass(frozen=True)
class RemoveClass:
    """Its clicks go with it."""

    kind: Literal["remove_class"]
    code: int

    def apply(self, contents: Contents, context: Context) -> tuple[Contents, str]:
        classes = contents.classes.select(at for at, code in enumerate(contents.classes.codes) if code != self.code)
        clicks = tuple(click for click in contents.clicks if click.code != self.code)
        return replace(contents, classes=classes, clicks=clicks), f"removing {_name(contents, self.code)}"


@dataclass(frozen=True)
class SetAxes:
    kind: Literal["axes"]
    units: str | None
    up: Up

    def apply(self, contents: Contents, context: Context) -> tuple[Contents, str]:
        return replace(contents, axes=Axes(self.units, self.up)), "changing the axes"


@dataclass(frozen=True)
class Travel:
    kind: Literal["undo", "redo"]


Edit = LabelPoint | ChangeClick | AddClass | ChangeClass | RemoveClass | SetAxes | Travel


def _name(contents: Contents, code: int) -> str:
    if code not in contents.classes.codes:
        raise InputError(f"The class with code {code} has been removed.")
    return contents.name_of(code)


def _tidy(name: str) -> str:
    """As it will read back from a table."""
    visible = (char for char in name if char.isprintable() or char.isspace() or char in _JOINERS)
    name = " ".join("".join(visible).split())
    if not 0 < len(name) <= _MOST_NAME_LENGTH:
        raise InputError(f"A class needs a name of 1 to {_MOST_NAME_LENGTH} characters.")
    return name
