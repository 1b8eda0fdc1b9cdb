"""Which files `--code` ships, and how they are packed."""

import io
import json
import os
import random
import shutil
import subprocess
import sys
import tarfile

import pytest

from framework_controller.access import copying
from framework_controller.errors import UserError
from framework_controller.submission import folder, snapshot
from framework_controller.submission.listener import Listener
from tests.support.folders import write


def pack(root, is_limited=True):
    with snapshot.packed(str(root), is_limited, Listener()) as packed:
        packed.archive.seek(0)
        with tarfile.open(fileobj=packed.archive) as archive:
            return {each.name: each for each in archive}, packed.digest


def files(root):
    return {name for name, member in pack(root)[0].items() if not member.isdir()}


def test_it_leaves_out_git_environments_and_what_is_ignored(tmp_path):
    kept = {"train.py": "", "venv/notes.txt": "", ".gitignore": "*.pt\n", ".frameworkignore": "data/\n!small.pt\n"}
    left = [".git/HEAD", "sub/.git", "e/pyvenv.cfg", "e/bin/python", "c/conda-meta/x", "__pycache__/a.pyc", "data/x"]
    write(tmp_path, kept | dict.fromkeys([*left, "big.pt", "small.pt"], ""))
    assert files(tmp_path) == {*kept, "small.pt"}


@pytest.fixture
def git(tmp_path, monkeypatch):
    """Runs git in a folder, as a user whose global ignore file hides `*.private`."""
    home = write(tmp_path / ".home", {"git/ignore": "*.private\n"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    settings = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always"]
    program = shutil.which("git")
    return lambda cwd, *words: subprocess.check_output([program, *settings, *words], cwd=cwd, text=True)


def committed(git, root, content):
    write(root, content)
    for words in (("init", "-q"), ("add", "-f", "."), ("commit", "-qm", "all")):
        git(root, *words)
    return root


def test_what_git_tracks_is_shipped_whatever_it_ignores_also_in_a_submodule(tmp_path, git):
    committed(git, tmp_path / "dep", {"lib/core.py": "", ".gitignore": "*.o\n"})
    tracked = {"rl/env/cartpole.py": "", "a.private": "", "fixture/pyvenv.cfg": "", ".gitignore": "env/\nlib/\n"}
    root = committed(git, tmp_path / "project", tracked | {"deleted.py": "", "big.bin": ""})
    git(root, "submodule", "-q", "add", "../dep", "dep")
    (root / "deleted.py").unlink()
    new = {"new.py": "", ":odd name": "", "dep/lib/new.py": "", ".frameworkignore": "*.bin\n"}
    write(root, new | dict.fromkeys(["rl/env/junk", "dep/a.o", "notes.private", "fixture/bin/python"], ""))
    assert files(root) == {*tracked, *new, ".gitmodules", "dep/lib/core.py", "dep/.gitignore"}
    assert files(root / "rl") == {"env/cartpole.py"}


def test_frameworkignore_brings_back_what_git_ignores_and_empty_folders_stay(tmp_path, git):
    rules = {".gitignore": "*.pt\ndata/\n*.log\n", ".frameworkignore": "!small.pt\n!data/\n"}
    root = committed(git, tmp_path / "project", rules)
    write(root, dict.fromkeys(["weights/small.pt", "weights/big.pt", "data/a.csv", "data/a.log", "out/a.log"], ""))
    assert set(pack(root)[0]) == {*rules, "weights", "weights/small.pt", "data", "data/a.csv", "out"}


KEY = "-----BEGIN {0}PRIVATE KEY-----\nAAAA\n-----END {0}PRIVATE KEY-----\n"
SECRETS = {
    ".env": "TOKEN=1",
    "app/.ENV.local": "TOKEN=1",
    "deploy_key": KEY.format("OPENSSH "),
    "both.pem": "\ufeff-----BEGIN CERTIFICATE-----\r\nAAAA\r\n" + KEY.format("RSA "),
    "cloud.json": json.dumps({"type": "service_account", "private_key": KEY.format("")}, indent=2),
}


@pytest.mark.parametrize("is_repository", [True, False])
def test_a_secret_that_nobody_asked_for_stays_at_home_with_a_word(tmp_path, git, caplog, is_repository):
    kept = {".env.example": "TOKEN=", "ca.pem": "-----BEGIN CERTIFICATE-----", "keys.py": f"A = {KEY!r}"}
    root = write(tmp_path / "project", kept)
    if is_repository:
        committed(git, root, kept := kept | {"tests/.env": "A=1"})
    write(root, SECRETS)
    assert files(root) == set(kept)
    assert {each.split()[0] for each in caplog.messages} == set(SECRETS)
    write(root, {".frameworkignore": "!.env\n"})
    assert files(root) == {*kept, ".env", ".frameworkignore"}


@pytest.mark.parametrize("is_repository", [True, False])
def test_a_name_that_is_not_utf_8_is_shipped_or_ignored_like_any_other(tmp_path, git, is_repository):
    name = os.fsdecode(b"caf\xe9")
    root = write(tmp_path / name, {f"{name}.txt": "", ".gitignore": "*.log\n", ".frameworkignore": "*.bin\n"})
    if is_repository:
        committed(git, root, {})
    write(root, {f"{name}.log": "", f"{name}.bin": "", f"{name}/.env": "A=1"})
    assert files(root) == {f"{name}.txt", ".gitignore", ".frameworkignore"}
    flags = ["--no-project", "--image", "x", "--code", root, "--dry-run"]
    command = [sys.executable, "-m", "framework_controller.cli", "submit", "job", *flags, "ls"]
    assert b"Code: 3 files" in subprocess.run(command, capture_output=True, check=True).stderr


def test_a_name_that_is_not_utf_8_is_logged_as_valid_text(tmp_path, caplog):
    caplog.set_level("INFO", "framework_controller")
    name = os.fsdecode(b"caf\xe9")
    files(write(tmp_path / name, {"train.py": "", f"{name}/.env": "A=1"}))
    assert ["caf\\udce9" in each for each in caplog.messages] == [True, True]


def test_without_git_the_ignore_files_are_read_and_a_warning_says_what_that_may_lose(
    tmp_path, git, caplog, monkeypatch
):
    root = committed(git, tmp_path / "project", {".gitignore": "*.log\n", "a.log": ""})
    monkeypatch.setenv("PATH", "")
    assert files(root) == {".gitignore"}
    assert caplog.messages[0].endswith("even if git tracks it: git is not installed")


@pytest.mark.parametrize("has_git", [True, False])
@pytest.mark.parametrize("seed", range(60))
def test_it_ignores_what_git_does_also_from_a_subfolder(tmp_path, seed, has_git, git, monkeypatch):
    rng, words = random.Random(seed), ["a", "b.txt", "c.log", "d e", "é"]
    folders = ["top", "top/x", "top/x/y", "top/z"]
    patterns = ["*.log", "!c.log", "/a", "x/", "y", "!y", "x/*", "!x/y", "**/y/b.txt", "d\\ e", "é", "*.t?t", "# a", ""]
    patterns += ["top/z", "z/**", "!*.txt", "[a-b]", "!*/", "**/", "x/**/", "!z/a  ", "*", "/"]
    write(tmp_path, {f"{each}/{word}": "" for each in folders for word in words})
    git(tmp_path, "init", "-q")
    for name in (".gitignore", ".git/info/exclude", "top/.gitignore", "top/x/.gitignore"):
        text = rng.choice(("", "\ufeff")) + rng.choice(("\n", "\r\n")).join(rng.sample(patterns, rng.randint(0, 4)))
        write(tmp_path, {name: text})
    listed = git(tmp_path, "ls-files", "-zo", "--exclude-standard", "top")
    is_top_ignored = subprocess.run(["git", "check-ignore", "-q", "top"], cwd=tmp_path).returncode == 0
    if not has_git:
        monkeypatch.setenv("PATH", "")
    shipped = {f"top/{each.name}" for each in folder.entries(tmp_path / "top", Listener()) if each.path.is_file()}
    assert is_top_ignored or shipped == set(listed.split("\0")[:-1])


def test_a_folder_that_is_itself_ignored_is_shipped_when_it_is_named(tmp_path, git):
    write(committed(git, tmp_path, {".gitignore": "scratch\n"}), {"scratch/try.py": ""})
    assert files(tmp_path / "scratch") == {"try.py"}


def test_the_same_content_is_the_same_snapshot_wherever_and_whenever_it_was_saved(tmp_path):
    one, other = (write(tmp_path / each, {"b/c.py": "x", "a.py": "y"}) for each in "12")
    os.utime(other / "a.py", (0, 0))
    assert pack(one)[1] == pack(other)[1]
    (other / "a.py").chmod(0o755)
    assert pack(one)[1] != pack(other)[1]


def test_no_link_is_followed_and_one_that_leads_out_is_named(tmp_path, caplog):
    root = write(tmp_path / "in", {"a": ""})
    (root / "out").symlink_to(write(tmp_path / "outside", {"secret": ""}))
    (root / "loop").symlink_to(".")
    os.mkfifo(root / "pipe")
    assert {name: each.issym() for name, each in pack(root)[0].items()} == {"a": False, "loop": True, "out": True}
    assert [each.rpartition(" ")[2] for each in caplog.messages] == ["link", "out"]


def test_a_large_folder_is_refused_with_its_largest_files_and_the_way_out(tmp_path):
    write(tmp_path, {"a.py": "x", "runs/model.pt": random.Random(0).randbytes(8_100_000)})
    with pytest.raises(UserError, match=r"more than 8 MB.*runs/model.pt \(8.1 MB\), a.py \(1 B\).*--code-claim CLAIM"):
        pack(tmp_path)
    assert "runs/model.pt" in pack(tmp_path, is_limited=False)[0]


def test_a_huge_file_or_a_host_of_files_is_refused_without_being_read(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "_write", None)
    os.truncate(write(tmp_path / "huge", {"data": ""}) / "data", 50 * 10**9)
    with pytest.raises(UserError, match=r"more than 200 MB.*data \(50 GB\)"):
        pack(tmp_path / "huge")
    monkeypatch.setattr(snapshot, "MOST_FILES", 1100)
    with pytest.raises(UserError, match=r"more than 1,100 files.*images/ has 1,101 files or more"):
        pack(write(tmp_path / "many", {f"images/{number}": "" for number in range(1200)}))


@pytest.mark.parametrize(
    ("content", "path", "cause"),
    [
        ({"a.py": ""}, "a.py", "is a file; name its folder"),
        ({}, "nowhere", "no folder that exists"),
        ({".gitignore": "*", "a.py": ""}, ".", "has no file that is not ignored"),
        ({".gitignore": ".env\n".encode("utf-16"), ".env": ""}, ".", "save it as UTF-8"),
    ],
)
def test_what_cannot_be_shipped_is_named(tmp_path, content, path, cause):
    with pytest.raises(UserError, match=cause):
        pack(write(tmp_path, content) / path)


@pytest.mark.parametrize("name", ["../evil", "./out/../../evil", "/evil", "./other", "./out/old-link/evil"])
def test_a_download_writes_nothing_outside_its_destination(tmp_path, name):
    root, packed = tmp_path / "deep" / "root", io.BytesIO()
    root.mkdir(parents=True)
    (root / "old-link").symlink_to(tmp_path)
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(tarfile.TarInfo(name))
    with pytest.raises(UserError, match="outside what was asked for"):
        copying.unpack(io.BytesIO(packed.getvalue()), "out", root, print)
    assert not list(tmp_path.glob("**/evil"))
