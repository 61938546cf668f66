"""The first download, from a hub on loopback that offers Xet and notes every request."""

import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

import depthsight as ds
from depthsight.model.backbone import SMALL, WEIGHTS_FILE

CONTENT = b"weights" * 1000
FILE = f"/{SMALL.name}/resolve/{SMALL.revision}/{WEIGHTS_FILE}"


class Hub(BaseHTTPRequestHandler):
    def answer(self):
        self.server.requests.append((self.command, self.path, dict(self.headers)))
        self.send_response(self.server.status if self.path == FILE else 404)
        address = f"http://127.0.0.1:{self.server.server_port}"
        headers = {
            "Content-Length": len(CONTENT),
            "ETag": f'"{hashlib.sha256(CONTENT).hexdigest()}"',
            "X-Repo-Commit": SMALL.revision,
            "X-Xet-Hash": "ab" * 32,
            "Link": f'<{address}/api/xet-read-token>; rel="xet-auth"',
        }
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else CONTENT)

    do_HEAD = do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.status = [], 200
        for name in list(os.environ):
            if name.startswith(("HF_", "DEPTHSIGHT_BACKBONE")) or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_TOKEN", "hf_private")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_only_the_file_is_asked_for_and_only_once(hub):
    settings = dict(os.environ), dict(vars(constants))
    assert SMALL.locate().read_bytes() == SMALL.locate().read_bytes() == CONTENT
    assert [request[:2] for request in hub.requests] == [("HEAD", FILE), ("GET", FILE)]
    for _, _, headers in hub.requests:
        assert {k.lower(): v for k, v in headers.items()}["user-agent"] == "depthsight"
        assert "hf_private" not in str(headers)
    assert (dict(os.environ), dict(vars(constants))) == settings


def test_a_failure_names_its_cause(hub):
    hub.status = 403
    with pytest.raises(ds.ModelError, match=r"403.*--backbone"):
        SMALL.locate()


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_socks_proxy_is_named_and_not_bypassed(scheme, hub, tmp_path, monkeypatch):
    (tmp_path / "socksio.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:secret@127.0.0.1:{hub.server_port}")
    with pytest.raises(ds.ModelError, match=r"SOCKS proxy.*pip install socksio") as refusal:
        SMALL.locate()
    assert "secret" not in str(refusal.value)
    assert hub.requests == []


def test_a_damaged_download_is_named_and_comes_again_once_deleted(hub):
    with pytest.raises(ds.ModelError, match="damaged; delete it") as refusal:
        SMALL.read()
    Path(str(refusal.value).partition(": damaged")[0]).unlink()
    assert SMALL.locate().read_bytes() == CONTENT
    assert [method for method, _, _ in hub.requests].count("GET") == 2
