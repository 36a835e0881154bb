import functools
import hashlib
import http.server
import subprocess
import sys
import threading

import pytest

from cellgrow.download import FILES, fetch
from cellgrow.errors import InputError, SetupError

CONTENT = b"time,size\n0,1\n"
LISTED = {"owner/repo/a.csv": hashlib.sha256(CONTENT).hexdigest()}


@pytest.fixture
def served(tmp_path):
    file = tmp_path / "site" / "owner" / "repo" / "a.csv"
    file.parent.mkdir(parents=True)
    file.write_bytes(CONTENT)
    return file


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{site.server_port}/"
        site.shutdown()


def test_a_file_is_downloaded_once_and_again_if_changed(tmp_path, server, served):
    copy = tmp_path / "real" / "a.csv"
    for _ in range(2):
        fetch(copy.parent, server=server, files=LISTED)
        assert copy.read_bytes() == CONTENT
        copy.write_text("edited")
    served.replace(copy)
    fetch(copy.parent, server=server, files=LISTED)  # the server no longer has it
    assert copy.read_bytes() == CONTENT


def test_a_wrong_or_missing_download_leaves_nothing(tmp_path, server, served):
    served.write_text("<html>Sign in to the guest network</html>")
    with pytest.raises(SetupError, match="checksum"):
        fetch(tmp_path / "real", server=server, files=LISTED)
    served.unlink()
    with pytest.raises(SetupError, match=r"(?s)Could not download.*FROM="):
        fetch(tmp_path / "real", server=server, files=LISTED)
    assert not (tmp_path / "real").exists()


def test_a_tree_is_searched_by_checksum(tmp_path, served):
    renamed = served.rename(served.with_name("renamed.CSV"))
    served.write_text("edited")
    fetch(tmp_path / "real", tmp_path / "site", files=LISTED)
    assert (tmp_path / "real" / "a.csv").read_bytes() == CONTENT
    for gone, cause in ((renamed, r"a\.csv does not have the .* checksum"), (served, r"no a\.csv under")):
        gone.unlink()
        with pytest.raises(InputError, match=cause):
            fetch(tmp_path / "other", tmp_path / "site", files=LISTED)


def test_the_real_files_match_their_checksums(tmp_path, real_data):
    subprocess.run([sys.executable, "-m", "cellgrow.download", tmp_path, real_data], check=True)
    assert sorted(hashlib.sha256(f.read_bytes()).hexdigest() for f in tmp_path.iterdir()) == sorted(
        FILES.values()
    )
