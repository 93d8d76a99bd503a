import mimetypes
import socket

import pytest
from starlette.testclient import TestClient

import fewclick
from fewclick.app.routes import create_app
from fewclick.app.server import listen
from fewclick.core.errors import InputError
from fewclick.project.project import Project
from fewclick.project.workspace import Workspace

ADD = {"edit": {"kind": "add_class", "name": "ground"}, "ticket": "1"}


@pytest.fixture
def client(tmp_path):
    fewclick.write(tmp_path / "site.laz", fewclick.Cloud([[0, 0, 0], [1, 1, 1]]))
    workspace = Workspace(Project([tmp_path / "site.laz"], tmp_path / "project"))
    yield TestClient(create_app(workspace, "secret"), "http://127.0.0.1:8642")
    workspace.close()


def classes_of(client):
    return [own["name"] for own in client.post("/secret/call/state", json={"tab": "a"}).json()["classes"]]


@pytest.mark.parametrize(
    "path", ["/", "/?token=", "/?token=secre", "/?token=é", "/main.js", "/wrong/main.js?token=secret"]
)
def test_nothing_is_served_without_the_token(client, path):
    answer = client.get(path)
    assert answer.status_code == 403 and "secret" not in answer.text


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/wrong/call/edit", {}),
        ("/secret/call/edit", {"host": "site.example:8642"}),
        ("/secret/call/edit", {"host": "localhost.example"}),
        ("/secret/call/edit", {"origin": "http://site.example"}),
        ("/secret/call/edit", {"origin": "http://127.0.0.1:9000"}),
        ("/secret/call/edit", {"origin": "null"}),
    ],
)
def test_other_hosts_and_origins_change_nothing(client, path, headers):
    assert client.post(path, json=ADD, headers=headers).status_code == 403
    assert classes_of(client) == []


def test_a_tunnel_may_have_another_port(client):
    headers = {"host": "localhost:9000", "origin": "http://localhost:9000"}
    page = client.get("/?token=secret", headers=headers)
    assert 'src="secret/main.js"' in page.text and "default-src 'self'" in page.headers["content-security-policy"]
    assert client.post("/secret/call/edit", json=ADD, headers=headers).status_code == 200
    assert classes_of(client) == ["ground"]


@pytest.mark.parametrize(
    ("name", "kind"), [("main.js", "text/javascript"), ("styles/base.css", "text/css"), ("icon.svg", "image/svg+xml")]
)
def test_files_get_their_types_whatever_the_system_says(client, monkeypatch, name, kind):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, name[name.index(".") :], "text/plain")  # as some Windows registries do
    assert mimetypes.guess_type(name)[0] == "text/plain"
    assert client.get(f"/secret/{name}").headers["content-type"].startswith(kind)


@pytest.mark.parametrize("name", ["..%2Froutes.py", "%2E%2E/routes.py", "..%5Croutes.py", "viewer", "clicks.csv"])
def test_only_the_pages_own_files_are_served(client, name):
    assert client.get(f"/secret/{name}").status_code == 404


@pytest.mark.parametrize(
    ("name", "body", "status"),
    [
        ("close", "{}", 404),
        ("edit", "{", 400),
        ("edit", '{"edit": {"kind": "other"}, "ticket": ""}', 400),
        ("about", '{"scan": -1}', 422),
        ("points", '{"scan": 0, "key": "old", "pages": [0]}', 422),
        ("start", '{"name": "train"}', 422),
    ],
)
def test_a_bad_call_is_refused(client, name, body, status):
    assert client.post(f"/secret/call/{name}", content=body).status_code == status


def test_it_listens_on_this_machine_alone_and_names_a_port_that_is_taken():
    with listen(0) as listener:
        host, port = listener.getsockname()
        assert (listener.family, host) == (socket.AF_INET, "127.0.0.1")
        with pytest.raises(InputError, match=f"port {port} cannot be used"):
            listen(port)
