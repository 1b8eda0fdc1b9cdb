"""How `frameworkcontroller` refuses to start."""

import socket

import pytest

from tests.support import programs
from tests.support.programs import one_line


def test_an_unreachable_server_is_one_line():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert f"no answer from the API server at {address}" in one_line(
            programs.run("frameworkcontroller", KUBE_APISERVER_ADDRESS=address)
        )


@pytest.mark.parametrize(
    ("files", "variables", "cause"),
    [
        ({}, {}, "no cluster found"),
        ({}, {"KUBECONFIG": "nosuch"}, "the kubeconfig nosuch does not exist"),
        ({"k": "a: [b"}, {"KUBECONFIG": "k"}, "cannot use the kubeconfig k"),
        ({"k": ""}, {"KUBECONFIG": "k"}, "cannot use the kubeconfig k"),
        ({"frameworkcontroller.yaml": "workerNumber: [1]"}, {}, "frameworkcontroller.yaml: workerNumber"),
    ],
)
def test_a_bad_start_is_one_line(tmp_path, files, variables, cause):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cause in one_line(programs.run("frameworkcontroller", cwd=tmp_path, **variables))
