"""A lab's server: behind nginx, closed to strangers, and shared by several people."""

import contextlib
import re
import shutil
import socket
import ssl
import subprocess
from pathlib import Path

import flask
import psutil
import pytest
import requests
from playwright.sync_api import expect

import cnnlda_app
from cnnlda_app.data.store.datasets import open_dataset
from cnnlda_app.web.access import Gate
from cnnlda_app.web.site import Site
from tests.browser.conftest import TOKEN, choose, pick, plotted, press, serving
from tests.browser.test_jobs import start, workers
from tests.data.test_import import MOTHS
from tests.support import moth_collection, store, write_images

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
ROUTES = [
    "/",
    "/storage",
    "/_dash-layout",
    "/_dash-dependencies",
    "/_dash-update-component",
    "/_favicon.ico",
    "/assets/style.css",
    "/photo/digits-20/0",
    "/input/abc/0",
    "/upload/abc",
    "/upload/abc/0",
    "/download/abc/export.zip",
    "/download/datasets/digits-20/images.csv",
    "/health/../photo/digits-20/0",
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextlib.contextmanager
def nginx(folder, port, upstream):
    """With the location that the docs give."""
    manual = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    location = re.search(r"(?s)```nginx\n(.*?)```", manual)[1].replace("8050", str(upstream))
    paths = "".join(
        f"{kind}_temp_path {folder / kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; "
        f"{paths} server {{ listen 127.0.0.1:{port}; {location} location / {{ return 404; }} }} }}"
    )
    with subprocess.Popen([NGINX, "-e", folder / "log", "-c", folder / "nginx.conf"]) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_from_upload_to_export_behind_nginx_under_a_sub_path(page, tmp_path):
    port, upstream = free_port(), free_port()
    base, requested = f"http://127.0.0.1:{port}/cnnlda", []
    page.on("request", lambda request: requested.append(request.url))
    with (
        nginx(tmp_path, port, upstream),
        serving(tmp_path / "lab", "--port", str(upstream), "--url", base) as server,
    ):
        assert server.address == base
        assert requests.get(f"{base}/datasets").status_code == 403
        page.goto(f"{base}/datasets?token={TOKEN}")
        pick(page, write_images(tmp_path / "trip", MOTHS), "Choose a folder")
        expect(page.locator("#import-summary h1")).to_contain_text("4 classes")
        press(page, "Import")
        page.get_by_role("link", name="Analyse").click(timeout=90_000)
        choose(page, "Network", "Raw pixels")
        press(page, "Run")
        expect(page.locator("#cards .card")).to_have_count(5, timeout=60_000)
        page.reload()
        page.locator(".map-graph .point").first.hover(force=True)
        expect(page.locator(".photo-tip img")).to_have_js_property("naturalWidth", 48)
        page.get_by_role("tab", name="Export").click()
        with page.expect_download() as download:
            page.locator("#export").click()
        assert download.value.path().read_bytes().startswith(b"PK")
        page.get_by_role("link", name="Compare").click()
        page.locator("#leaderboard a").first.click()
        plotted(page, ".heatmap-graph")
        page.goto("about:blank")
    assert not [address for address in requested if not address.startswith(f"{base}/")]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_every_route_but_the_health_check_needs_the_token(server, method):
    def status(path, **options):
        return requests.request(method, server.address + path, **options).status_code

    open_dataset(server.home, "digits-20")  # a new server may not have stored it yet
    assert status("/health") == 200
    for path in ("/", "/_dash-layout", "/assets/style.css", "/photo/digits-20/0"):
        assert status(path, params={"token": TOKEN}) == 200
    for path in ROUTES:
        assert status(path) == status(path, params={"token": "wröng"}) == 403
        assert status(path, params={"token": TOKEN}, allow_redirects=False) == 302
        for foreign in (
            {"Host": "example.org"},
            {"Origin": "http://example.org"},
            {"Origin": "null"},
        ):
            assert status(path, params={"token": TOKEN}, headers=foreign) == 403


def test_a_server_on_every_interface_behind_https():
    app, site = flask.Flask("lab"), Site.at("0.0.0.0", 8050, "https://Lab.example.org/cnnlda")
    Gate(site, TOKEN).guard(app)

    def answer(host, **headers):
        return app.test_client().get(f"/?token={TOKEN}", headers={"Host": host, **headers})

    through_proxy = answer("lab.example.org", Origin="https://lab.example.org")
    assert through_proxy.location == "/cnnlda/"
    assert "Secure" in through_proxy.headers["Set-Cookie"]
    assert (
        "Secure" not in answer("10.1.2.3:8050", Origin="http://10.1.2.3:8050").headers["Set-Cookie"]
    )
    assert answer("lab.example.org", Origin="http://lab.example.org").status_code == 403
    assert answer("example.org").status_code == 403


def test_the_workers_ports_are_on_loopback_and_admit_no_stranger(page, server):
    page.goto("/")
    expect(page.locator("#device")).not_to_have_text("Starting worker")
    places = [
        connection.laddr
        for process in [server.process, *server.process.children(recursive=True)]
        if process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    ]
    assert workers(server)
    assert {place.ip for place in places} == {"127.0.0.1"}
    stranger = ssl.create_default_context()
    stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
    for place in places:
        # Dask greets whoever it admits, and its status pages would answer with 200.
        with contextlib.suppress(OSError), socket.create_connection(place, 0.3) as plain:
            assert not plain.recv(100)
        with (
            contextlib.suppress(OSError),
            stranger.wrap_socket(socket.create_connection(place, 1)) as tls,
        ):
            assert not tls.recv(100)
        for path in ("/", "/json/identity.json", "/metrics"):
            with contextlib.suppress(OSError):
                assert not requests.get(f"http://127.0.0.1:{place.port}{path}", timeout=1).ok


def test_two_people_keep_their_own_jobs_and_selections(page, context, server):
    other = context.browser.new_page(base_url=server.address)
    other.goto(f"/?token={TOKEN}")
    start(other, "Raw pixels")
    expect(other.locator("#cards .card")).to_have_count(5, timeout=60_000)
    start(page, "DenseNet-121")
    expect(page.locator("#jobs-button")).to_have_text("1 job")
    expect(other.locator("#jobs-button")).to_have_text("1 job of others")

    for each in (page, other):
        each.get_by_role("link", name="Explore").click()
    other.wait_for_url("**/explore?*runs=*")
    expect(other.get_by_role("heading", name="digits-20, Raw pixels")).to_be_visible()
    press(page, "Cancel")
    expect(page.locator("#job-outcome")).to_contain_text("Cancelled")

    page.goto(other.url)
    for each, digit in ((page, "13"), (other, "17")):
        each.get_by_label("Find a specimen").fill(f"00{digit}")
        each.keyboard.press("Enter")
    for each, digit in ((page, "13"), (other, "17")):
        expect(each).to_have_url(re.compile(f"focus=.*00{digit}"))
        expect(each.locator("#focus")).to_contain_text(f"00{digit}")
    other.close()


def test_the_storage_page_shows_and_clears(page, home):
    store(home, moth_collection(), "doomed")
    run = cnnlda_app.run("doomed", network="pixels")
    page.goto("/storage")
    for title in ("1 run of doomed", "Dataset doomed"):
        expect(page.locator(".use", has_text=title)).to_contain_text(re.compile(r"\d+ [kM]B"))
        press(page, f"Clear {title}")
        press(page, "Clear it")
        expect(page.locator(".use", has_text=title)).to_have_count(0)
    assert not run.folder.exists()
    assert "doomed" not in cnnlda_app.datasets()
