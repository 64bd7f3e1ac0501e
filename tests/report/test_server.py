import json
import signal
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from meta_harness.records.errors import InputError
from meta_harness.report.page.server import Viewer
from tests.report.chromium import serving


def get(url, path, **headers):
    address = urlsplit(url)
    connection = HTTPConnection("127.0.0.1", address.port, timeout=30)
    connection.request("GET", f"{path}?{address.query}", headers=headers)
    response = connection.getresponse()
    answer = response.status, response.read().decode()
    connection.close()
    return answer


def test_view_prints_its_address_and_ends_cleanly(lab, sweep):
    with lab.start("view", sweep) as process:
        try:
            address = urlsplit(process.stdout.readline().strip())
            assert address.hostname == "127.0.0.1"
            assert json.loads(get(address.geturl(), "/data/0/summary")[1])["winner"] == "0001-careful"
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0


def test_only_loopback_names_are_answered(sweep):
    with serving(sweep) as viewer:
        for host, status in {
            "localhost:9": 200,
            "other.example": 403,
            "localhost.example": 403,
            "": 403,
        }.items():
            for path in ("/", "/data/0/summary"):
                assert get(viewer.url, path, Host=host)[0] == status


def test_nothing_is_served_without_the_token(sweep):
    with serving(sweep) as viewer, serving(sweep) as other:
        bare = viewer.url.partition("?")[0]
        for url in (bare, f"{bare}?token=", f"{bare}?token=%C3%A9", f"{bare}?token={other.token}"):
            for path in ("/", "/data/0/summary"):
                status, text = get(url, path)
                assert status == 403 and viewer.token not in text


def test_no_address_names_a_file(copy):
    (copy.parent / "beside.txt").write_text("beside")
    paths = [
        "/sweep.json",
        "/../beside.txt",
        "/data/0/candidate/..%2F..%2Fbeside.txt",
        "/data/0/candidate/..",
    ]
    paths += [
        "/data/1/summary",
        "/data/0/proposer/9",
        "/data/0/trace/0000-plain/train/0",
        "/data/0/matrix/..",
    ]
    with serving(copy) as viewer:
        assert {get(viewer.url, path)[0] for path in paths} == {404}


def test_a_link_out_of_the_sweep_is_not_followed(copy):
    (outside := copy.parent / "beside.txt").write_text("not the sweep's")
    (copy / "candidates/0000-plain/harness/notes.txt").symlink_to(outside)
    with serving(copy) as viewer:
        status, text = get(viewer.url, "/data/0/candidate/0000-plain")
    assert status == 409 and "is a link" in text and outside.read_text() not in text


def test_a_port_in_use_is_a_usage_error(sweep):
    with serving(sweep) as viewer, pytest.raises(InputError, match="another --port"):
        Viewer(sweep, viewer.server_port)
