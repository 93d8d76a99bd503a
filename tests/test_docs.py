"""The manual: its examples run, under Windows' rules for files, and its options and links exist."""

import os
import re
import shlex
import shutil
import webbrowser
from functools import partial
from pathlib import Path, PureWindowsPath
from urllib.parse import urlsplit

import pytest
import torch
from starlette.testclient import TestClient
from typer.main import get_command

import fewclick
from fewclick.api import demonstration
from fewclick.app.server import Server
from fewclick.cli.options import app

ROOT = Path(__file__).parent.parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PLACEHOLDER = re.compile(r"\b[A-Z]{3,}\b|\[--")
TINY = "--steps 1 --set crops=1 --set network.unet.widths=8,8"
# Added to a command, whose last word on an option counts.
SHORTCUTS = {
    "demo": "--steps 1",
    "train": f"{TINY} --devices 1",
    "benchmark": f"{TINY} --seeds 1",
    "label": "--port 0",
}
CHECKED_BELOW = {"docs/python.md", "docs/field.md", "docs/layers.md"}
every_page = pytest.mark.parametrize("page", PAGES)


def command_lines(script):
    """What follows each `fewclick`, be it run by a launcher."""
    return re.findall(r"(?:^ *|-- )fewclick (.*)", script.replace("\\\n", ""), re.MULTILINE)


def shortened(line):
    words = shlex.split(line, comments=True)
    return shlex.join(words) + ("" if "quick" in words else " " + SHORTCUTS.get(words[0], ""))


def options_of(command):
    return {name for parameter in command.params for name in parameter.opts if name.startswith("--")}


def all_commands(group=None, prefix=""):
    group = group or get_command(app)
    found = {prefix.strip(): group}
    for name, command in getattr(group, "commands", {}).items():
        found |= all_commands(command, f"{prefix}{name} ")
    return found


def files_in_use():
    """Those that this process has open or mapped, if the system lists them as Linux does."""
    own = Path("/proc/self")
    if not own.exists():
        return set()
    mapped = re.findall(r" (/.*)", (own / "maps").read_text("utf-8"))
    return {*mapped, *map(os.path.realpath, (own / "fd").iterdir())}


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    """The demo's files, and its scan again under the names that the manual gives to a user's own."""
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        small_village = partial(demonstration.generate_village, size_m=40, points_per_m2=6)
        patch.setattr(demonstration, "generate_village", small_village)
        fewclick.demo(folder, steps=1)
        clicks = fewclick.read_labels(folder / "clicks.csv")
        fewclick.write_labels(folder / "clicks.csv", fewclick.Labels(clicks.xyz, clicks.words))  # of no one scan
        copies = {
            "village.laz": ["site.laz", "tiles/village.laz", "scans/village.laz"],
            "truth/village.laz": ["rooms/village.laz"],
            "clicks.csv": ["site-fewclick/clicks.csv"],
            "classes.csv": ["site-fewclick/classes.csv"],
            "model.safetensors": ["site-fewclick/export.safetensors"],
        }
        for source, targets in copies.items():
            for target in targets:
                (folder / target).parent.mkdir(exist_ok=True)
                shutil.copy(folder / source, folder / target)
        yield folder


@pytest.fixture
def windows_rules(monkeypatch, tmp_path):
    """No file is replaced or removed while it is open or mapped, and none has a name that Windows refuses."""

    def refusing(operation):
        def checked(*paths, **options):
            nameless = Path(paths[0]).name.startswith("tmp")  # tempfile's, which Windows has its own way to make
            assert nameless or not files_in_use() & set(map(os.path.realpath, paths))
            return operation(*paths, **options)

        return checked

    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    yield
    for path in tmp_path.rglob("*"):
        assert not re.search(r'[<>:"\\|?*]|[. ]$', path.name) and not PureWindowsPath(path.name).is_reserved()


@pytest.fixture
def no_browser(monkeypatch):
    """`label` serves its page once, and stops."""

    def serve_once(server):
        with server._listener:
            assert "<title>fewclick" in TestClient(server.config.app).get(server.address).text

    monkeypatch.setattr(Server, "serve_until_stopped", serve_once)
    monkeypatch.setattr(webbrowser, "open", lambda address: True)


@pytest.fixture
def follow(command, demo_folder, windows_rules, no_browser):
    """Runs a page's examples in their order, and gives the names that each Python one leaves behind."""
    shutil.copytree(demo_folder, ".", dirs_exist_ok=True)

    def run(page):
        spaces = []
        for language, text in BLOCK.findall(PAGES[page]):
            if language == "python":
                spaces.append({})
                exec(text, spaces[-1])
            elif language == "csv":
                Path("example.csv").write_text(text, "utf-8")
                read = fewclick.read_classes if text.startswith("code") else fewclick.read_labels
                assert len(read("example.csv")) == text.count("\n") - 1
            else:
                for line in command_lines(text):
                    if not PLACEHOLDER.search(line):
                        code, _, err = command(shortened(line))
                        assert code == 0, f"fewclick {line}\n{err}"
        return spaces

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(PAGES[page]) and page not in CHECKED_BELOW])
def test_the_examples_run(follow, page):
    assert len(follow(page)) == PAGES[page].count("```python")


def test_the_python_page_labels_the_village(follow):
    follow("docs/python.md")
    assert fewclick.evaluate("out", "truth").miou > 90


def test_the_field_page_prints_what_it_says(follow, capsys):
    follow("docs/field.md")
    assert capsys.readouterr().out == "toilet chair table at 0.70 m\n"


def test_the_layers_page_does_what_it_says(follow):
    gaia, reordered, unet = follow("docs/layers.md")

    best_by_colour = (gaia["colours"].argmax(dim=1) == gaia["truth"]).float().mean()
    assert gaia["accuracy"] > best_by_colour + 0.04
    assert all(parameter.grad.any() for parameter in gaia["network"].parameters())

    grid, ours, block, features = (reordered[name] for name in ("grid", "ours", "block", "features"))
    assert (grid.cells[ours] - reordered["cells"] == grid.cells.min(axis=0)).all()
    with torch.no_grad():
        block.restore.weight.zero_()
    block.settings = type(block.settings)(residual=True)
    assert torch.equal(block(features[ours.argsort()], reordered["level"])[ours], features)

    assert unet["out"].shape == (sum(map(len, unet["grids"])), 16)


@every_page
def test_commands_and_their_options_exist(page):
    commands = all_commands()
    lines = [line for _, text in BLOCK.findall(PAGES[page]) for line in command_lines(text)]
    for line in [*lines, *re.findall(r"`fewclick ([^`]+)`", PAGES[page])]:
        words = line.split()
        name = " ".join(words[:2]) if words[0] == "prior" else words[0]
        assert set(re.findall(r"--[\w-]+", line)) <= options_of(commands[name]), line


def test_the_manual_names_every_option_and_its_tables_no_other():
    real = set().union(*map(options_of, all_commands().values()))
    manual = "\n".join(PAGES.values())
    assert real - set(re.findall(r"--[\w-]+", manual)) == {"--version"}
    for name in ("commands", "labelling", "field"):
        assert set(re.findall(r"^\| `(--[\w-]+)", PAGES[f"docs/{name}.md"], re.MULTILINE)) <= real


@every_page
def test_links_and_scripts_lead_somewhere(page):
    for link in re.findall(r"\]\(([^)]+)\)", BLOCK.sub("", PAGES[page])):
        path, anchor = urlsplit(link).path, urlsplit(link).fragment
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text("utf-8")), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], link
    for script in re.findall(r"\b(?:benchmarks|tests)/[\w/]+\.py", PAGES[page]):
        assert (ROOT / script).exists(), script


def test_the_readme_leads_to_every_page():
    assert {page for page in PAGES if f"({page})" not in PAGES["README.md"]} == {"README.md"}
