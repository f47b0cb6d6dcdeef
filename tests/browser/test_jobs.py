"""Jobs queue, cancel and outlive their worker; the server is private and stops whole."""

import psutil
import pytest
import requests
from playwright.sync_api import expect

from cnnlda_app.jobs.records import list_jobs
from tests.browser.conftest import TOKEN, choose, serving


def start(page, network, address=""):
    page.goto(f"{address}/explore?runs=none")
    choose(page, "Dataset", "digits-20")
    choose(page, "Network", network)
    page.get_by_text("Advanced").click()
    if network != "Raw pixels":
        page.get_by_label("Input size").fill("256x256")  # minutes of work
    page.get_by_role("button", name="Run", exact=True).click()
    page.wait_for_url("**/explore?*job=*")


def workers(server):
    return [
        child for child in server.process.children() if "spawn_main" in " ".join(child.cmdline())
    ]


def test_jobs_queue_and_can_be_cancelled(page):
    start(page, "DenseNet-121")
    expect(page.locator("#job-detail")).to_contain_text(" of ", timeout=60_000)
    start(page, "DenseNet-121")
    expect(page.locator("#job-stage")).to_contain_text("Waiting")
    expect(page.locator("#jobs-button")).to_have_text("2 jobs")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#job-outcome")).to_contain_text("Cancelled")

    expect(page.locator("#jobs-button")).to_have_text("1 job")
    page.locator("#jobs-button").click()
    page.get_by_role("menuitem").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#job-outcome")).to_contain_text("Cancelled")
    expect(page.locator("#jobs-button")).to_have_text("No jobs")


def test_a_dead_worker_is_reported_and_replaced(page, server):
    start(page, "DenseNet-121")
    expect(page.locator("#job-stage")).to_contain_text("Extracting", timeout=60_000)
    (worker,) = workers(server)
    worker.kill()
    expect(page.locator("#job-outcome")).to_contain_text("The worker stopped unexpectedly")
    choose(page, "Network", "Raw pixels")
    page.get_by_label("Input size").fill("9x9")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#cards .card")).to_have_count(5, timeout=60_000)


def test_stopping_mid_job_leaves_no_process_and_no_running_job(page, tmp_path):
    with serving(tmp_path) as server:
        start(page, "DenseNet-121", server.address)
        expect(page.locator("#job-detail")).to_contain_text(" of ", timeout=60_000)
        page.goto("about:blank")
        family = server.process.children(recursive=True)
    alive = psutil.wait_procs(family, timeout=10)[1]
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    assert not [job for job in list_jobs(server.home) if job.is_active]


def test_the_web_process_has_no_torch_and_all_ports_are_on_loopback(page, server):
    page.goto("/")
    expect(page.locator("#device")).not_to_have_text("Starting worker")
    choose(page, "Network", "GoogLeNet")
    choose(page, "Layers", "inception3a")
    assert not [part.path for part in server.process.memory_maps() if "libtorch" in part.path]
    listening = [
        connection.laddr.ip
        for process in [server.process, *workers(server)]
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    ]
    assert set(listening) == {"127.0.0.1"}


@pytest.mark.parametrize("path", ["/", "/_dash-layout", "/assets/style.css", "/photo/digits-20/0"])
def test_every_route_needs_the_token(server, path):
    address = server.address + path
    assert requests.get(address).status_code == 403
    assert requests.get(address, params={"token": "wröng"}).status_code == 403
    assert requests.get(address, params={"token": TOKEN}).status_code == 200
    for foreign in ({"Host": "example.org"}, {"Origin": "http://example.org"}):
        assert requests.get(address, params={"token": TOKEN}, headers=foreign).status_code == 403
