"""`frameworkctl ui`, in a real browser."""

import contextlib
import re
import signal

from playwright.sync_api import expect

from tests.support.browser import fits_a_narrow_window, serve
from tests.support.build import SLEEP, UNTIL_GO, job, policy, python_role, role, unscheduled, with_gpu
from tests.support.editor import kubeconfig_of_editor
from tests.support.kubelets import finish
from tests.support.programs import sockets_of
from tests.support.relay import Relay
from tests.support.status import code, restarts, retries, tasks
from tests.support.waiting import until

HOSTILE = """</pre></div><img src=x onerror="alert(1)"><script>alert(2)</script>{{ 7 * 7 }}"""


def press(page, name):
    page.locator("#heading").get_by_role("button", name=name).click()


def confirm(page, name, saying):
    press(page, name)
    expect(page.get_by_role("dialog")).to_contain_text(saying)
    page.get_by_role("dialog").get_by_role("button", name=name).click()


def test_a_user_of_one_namespace_sees_jobs_appear_and_can_search_filter_and_sort_them(served, page):
    page.goto(serve(served, KUBECONFIG=kubeconfig_of_editor(served)).printed)
    expect(page.locator("#table")).to_contain_text("There are no jobs yet")
    expect(page.locator("#notices")).to_contain_text(f"only those of {served.name} are shown")

    served.create(job(with_gpu(unscheduled(size=3)), name="large", suspend=True))
    served.create(job(with_gpu(unscheduled()), name="broken"))
    client = served.sdk()
    values = {"LR": [*range(1, 8), HOSTILE]}
    client.sweep("job", "true", values, name="lr", image="busybox", after=["large"], project=False)
    finish(served, until(lambda: served.pods().get("broken-a-0")), 1, HOSTILE)
    names = page.locator("tbody .name a")
    expect(page.locator("tr", has_text="broken")).to_contain_text(re.compile(f"{served.name}.*Failed.*<img src", re.S))
    expect(page.locator(".sweep")).to_contain_text(re.compile(r"8 Waiting.*LR=1.*large.*2 more trials", re.S))
    assert fits_a_narrow_window(page)

    page.get_by_role("link", name="GPUs").click()
    expect(names).to_have_text(["large", "broken", *(f"lr-{number}" for number in range(1, 7))])
    page.get_by_role("link", name="Failed 1").click()
    expect(names).to_have_text(["broken"])
    page.go_back()
    page.keyboard.press("/")
    page.keyboard.type("lr=7 WAIT")
    expect(names).to_have_text(["lr-7"])
    page.reload()
    expect(names).to_have_text(["lr-7"])
    page.get_by_role("searchbox").fill(HOSTILE + "nothing")
    expect(page.locator("#table")).to_contain_text("No job matches")
    page.reload()
    page.get_by_role("link", name="show all 10 jobs").click()

    page.get_by_role("link", name="2 more trials").click()
    expect(page).to_have_title("Sweep lr · frameworkctl")
    expect(page.locator("td.cell")).to_have_text([str(each) for each in values["LR"]])
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2

    page.get_by_role("link", name="Cluster").click()
    expect(page.locator("#notices")).to_contain_text("You may not list nodes or other namespaces' pods")
    expect(page.locator("#nodes")).to_contain_text("No pod that you can see uses a GPU")


def test_a_crash_and_a_hang_are_marked_and_explained_and_a_hostile_log_stays_text(recovering, page):
    code = f"""
        def load_batch(): time.sleep(999)
        def all_reduce(): time.sleep(999)
        print("step", run, "of task", index, flush=True)
        if (run, index) == (0, 1):
            until_go()
            raise ValueError({HOSTILE!r})
        if run == 1:
            load_batch() if index == 2 else all_reduce()
        print("\\033[31m10%\\r" + {HOSTILE!r}, flush=True)
        while True:
            time.sleep(1)
            if index == 0: print("step", run, flush=True)
    """
    recovery = {"inPlace": True, "hangTimeoutSec": 10, "progressPattern": r"^step (\d+)"}
    recovering.create(job(python_role(code=code, size=3), recovery=recovery, retryPolicy=policy(5)))
    page.goto(serve(recovering, "-n", recovering.name, "job").printed)
    recovering.running()
    lines = page.locator("#log-lines div")
    expect(lines.nth(1)).to_have_text(HOSTILE)
    recovering.let_go("job-a-1")
    recovering.when(lambda status: restarts(status) == 2 and status["activity"] == "running")
    expect(page.locator(".mark")).to_have_count(2)
    expect(page.locator(".timeline .is-hung")).to_have_count(1)
    expect(page.locator(".timeline .is-running").first).to_be_visible()

    details = page.locator(".details")
    page.get_by_role("link", name="Failure 2: HangDetected").locator("circle").click()
    expect(details).to_contain_text(re.compile(r"Suspect\s*a-2 on node.*Cost\s*\d+s hung, then", re.S))
    stacks = details.locator("dd:has(pre)")
    expect(stacks).to_have_text([re.compile("^a-2.*load_batch"), re.compile("^a-0, a-1.*all_reduce")])
    page.get_by_role("link", name="Failure 1").focus()
    page.keyboard.press("Enter")
    expect(details).to_contain_text(re.compile(r"Culprit\s*a-1 on node.*restarted in place.*Cost\s*\d+s until", re.S))
    expect(details.locator("pre")).to_contain_text(re.compile(f"Traceback.*ValueError: {re.escape(HOSTILE)}", re.S))
    assert fits_a_narrow_window(page)

    details.get_by_role("link", name="a-1 in attempt 0, run 0").click()
    expect(lines.last).to_have_text(f"ValueError: {HOSTILE}")
    page.get_by_role("link", name="All tasks").click()  # which keeps the run, and merges its tasks by time
    expect(lines.last).to_have_text(f"a-1ValueError: {HOSTILE}")
    expect(lines.filter(has_text="of task")).to_have_count(3)
    assert sorted(each[-16:] for each in lines.all_text_contents() if "of task" in each) == [
        f"step 0 of task {index}" for index in range(3)
    ]
    page.locator("#runs").get_by_role("link", name="Latest").click()
    page.get_by_role("searchbox").fill("STEP 2 OF")
    for _ in range(2):  # the address holds all of that
        expect(lines).to_have_count(3)
        assert sorted(lines.all_text_contents()) == [f"a-{index}step 2 of task {index}" for index in range(3)]
        expect(details).to_contain_text("Culprit")
        page.reload()
    page.get_by_role("searchbox").fill(" of task")  # in the order of time, and not task by task
    expect(lines).to_have_text([re.compile(f"step {run} of") for run in range(3) for _ in range(3)])
    page.get_by_role("searchbox").fill("<img")
    expect(lines.locator("mark").first).to_have_text("<img")
    assert page.locator("main img, main script").count() == 0


def test_every_action_is_carried_out_and_asks_first_if_work_would_be_lost(live, page):
    address = serve(live).address
    page.goto(f"{address}jobs/{live.name}/job")
    expect(page.locator("#heading")).to_contain_text(f"There is no job job in {live.name}")
    live.create(job(role(script=f"echo hello; {SLEEP}"), executionType="Create"))
    state = page.locator("#heading .state")
    expect(page.locator("#log-empty")).to_have_text("Lines appear here once it runs.")
    unanswered = []
    page.route("**/suspend?*", lambda route: unanswered.append((route, route.fetch())), times=1)
    press(page, "Suspend")  # it has no pod, so nothing is asked
    expect(state).to_have_text("Suspended")
    page.keyboard.press("Enter")  # Resume has taken that button's place
    expect(state).to_have_text("Held")
    ((route, answer),) = unanswered  # Resume has worked although the answer to Suspend is late
    route.fulfill(response=answer)
    press(page, "Start")
    expect(state).to_have_text("Running")
    expect(page.locator("#log-lines")).to_have_text("hello")

    generation = live.get("frameworks/job")["metadata"]["generation"]
    for key in ("Escape", "Enter"):  # the second is on Cancel
        press(page, "Stop")
        page.keyboard.press(key)
    confirm(page, "Suspend", "Work since its last checkpoint is lost")
    expect(state).to_have_text("Suspended")
    assert live.get("frameworks/job")["metadata"]["generation"] == generation + 1
    press(page, "Resume")
    expect(page.locator("#log-lines div")).to_have_text(["hello", "hello"])
    confirm(page, "Stop", "cannot be resumed")
    expect(state).to_have_text("Stopped")
    assert code(live.status()) == -210

    press(page, "Rerun")
    expect(page).to_have_url(f"{address}jobs/{live.name}/job-2")
    page.goto(f"{address}?namespace={live.name}&q=job-2")
    page.get_by_role("link", name="job-2").click()
    confirm(page, "Delete", "deleted for good")
    expect(page).to_have_url(f"{address}?namespace={live.name}&q=job-2")
    until(lambda: live.get("frameworks/job-2") is None)

    page.goto(f"{address}jobs/{live.name}/job")
    press(page, "Delete")  # and while the question is open, another job takes the name
    live.delete("frameworks/job")
    until(lambda: live.get("frameworks/job") is None)
    live.create(job(executionType="Create"))
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator("#refusal")).to_contain_text("Could not delete job: job is now another job")
    assert "deletionTimestamp" not in live.get("frameworks/job")["metadata"]


def test_the_cluster_shows_used_reserved_and_free_gpus_and_the_queue(gpus, page):
    gpus.start_controller()
    page.goto(serve(gpus).address + "cluster")
    cells = {use: page.locator(f"#nodes g.{use} rect:not(.hatch)") for use in ("used", "reserved", "free")}
    expect(cells["free"]).to_have_count(4)
    gpus.create(job(with_gpu(role(script=SLEEP)), name="first", gang={}, activeDeadlineSec=3600))
    expect(cells["free"]).to_have_count(3)
    gpus.running("first")
    for name in ("second", "third"):
        gpus.create(job(with_gpu(role(script=SLEEP, size=2), 2), name=name, gang={}))
    queue = [re.compile(r"1\s*second.*4 GPUs.*Starts within \d+m", re.S), re.compile(r"2\s*third.*No estimate", re.S)]
    expect(page.locator("#queue li", has_text=gpus.name)).to_have_text(queue)
    expect(page.locator("#holders li")).to_have_text(
        [re.compile("first.*1 GPU", re.S), re.compile("second.*3 res", re.S)]
    )
    for use, count in (("reserved", 3), ("used", 1), ("free", 0)):  # `third` may have been the head for a moment
        expect(cells[use]).to_have_count(count)
    fills = {cells[use].first.evaluate("cell => getComputedStyle(cell).fill") for use in ("used", "reserved")}
    assert (len(fills), fits_a_narrow_window(page)) == (2, True)

    page.locator("#holders").get_by_role("link", name="second").focus()
    expect(page.locator("#nodes g.chosen")).to_have_class([re.compile("reserved")] * 2)
    gpus.stop("first")
    expect(cells["used"]).to_have_count(4)
    cells["used"].first.click()
    expect(page).to_have_title("second: Running · frameworkctl")


def test_a_thousand_tasks_and_a_long_log_are_shown_and_the_log_is_let_go_afterwards(live, page):
    live.create(job(role(size=1000), name="wide", executionType="Create"))
    live.create(job(role(script=f"seq 100000; {SLEEP}")))
    program = serve(live)
    page.goto(f"{program.address}jobs/{live.name}/wide")
    expect(page.locator(".squares a")).to_have_count(1000)
    assert (page.locator("#tasks [tabindex='0']").count(), fits_a_narrow_window(page)) == (1, True)
    page.locator(".squares a").first.focus()
    for key in ("End", "PageUp", "ArrowUp", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#source")).to_contain_text("pod wide-a-888")

    page.goto(f"{program.address}jobs/{live.name}/job")
    lines = page.locator("#log-lines div")
    expect(lines.last).to_have_text("100000")
    expect(page.locator("#log-count")).to_have_text("100,000 lines")
    page.locator("#log-window").press("Home")
    expect(lines.first).to_have_text("1")
    assert lines.count() < 100
    page.get_by_role("searchbox").fill("9999")
    expect(page.locator("#log-count")).to_have_text("19 of 100,000 lines")
    lines.first.click()
    expect(page.locator("#log-lines .chosen")).to_have_text("9999")
    expect(page.locator("#log-lines .chosen + div")).to_be_in_viewport()
    expect(page.locator("#log-lines .chosen + div")).to_have_text("10000")
    page.get_by_role("searchbox").press("Enter")
    expect(page.locator("#log-lines .chosen")).to_have_text("19999")
    page.get_by_role("button", name="Only matches").click()
    expect(lines).to_have_count(19)

    def connections():
        return sum(each.remote_port == live.sandbox.blueprint.port for each in sockets_of(program.process.pid))

    assert connections() > 2
    page.goto(program.address)
    until(lambda: connections() <= 2)  # the watch and the probe


def test_it_says_when_it_has_lost_the_cluster_or_has_ended_and_catches_up(space, page):
    with contextlib.closing(Relay(space)) as link:
        program = serve(space, "-n", space.name, KUBECONFIG=link.kubeconfig)
        space.create(job(name="before"))
        page.goto(program.printed)
        names, pulse = page.locator("tbody .name a"), page.locator(".pulse")
        expect(names).to_have_text(["before"])
        link.is_cut = True
        space.create(job(name="meanwhile"))
        expect(page.locator("#notices")).to_contain_text("The cluster has been out of reach since")
        assert (pulse.inner_text(), names.all_inner_texts()) == ("Not live", ["before"])
        link.is_cut = False
        expect(page.locator("#table")).to_contain_text("meanwhile")
        expect(pulse).to_have_text("Live", use_inner_text=True)
        program.process.send_signal(signal.SIGINT)
        assert program.exit_code() == 130
    expect(page.get_by_text("This page no longer updates")).to_be_visible()


def test_a_server_that_hangs_is_not_live_and_afterwards_the_log_goes_on(live, page):
    live.create(job(role(script=f"echo before; {UNTIL_GO}; echo after; {SLEEP}")))
    program = serve(live)
    page.goto(f"{program.address}jobs/{live.name}/job")
    lines, pulse = page.locator("#log-lines div"), page.locator(".pulse")
    expect(lines).to_have_text(["before"])
    program.process.send_signal(signal.SIGSTOP)  # its sockets stay open, as behind a tunnel that hangs
    expect(pulse).to_have_text("Not live", use_inner_text=True)
    live.let_go("job-a-0")
    program.process.send_signal(signal.SIGCONT)
    expect(pulse).to_have_text("Live", use_inner_text=True)
    expect(lines).to_have_text(["before", "after"])


def test_a_failed_init_container_is_named_with_its_log(live, page):
    fetching = {"name": "fetch", "image": "busybox", "command": ["sh", "-c", "echo no such bucket; exit 3"]}
    live.run(job(role(initContainers=[fetching]), keepPods="All"))
    page.goto(f"{serve(live).address}jobs/{live.name}/job")
    expect(page.locator("#log-lines div")).to_have_text(["no such bucket"])
    expect(page.locator("body")).to_contain_text("The init container fetch failed")


def test_a_bar_moves_in_its_line_and_a_failures_link_opens_the_try_that_failed(recovering, page):
    bar = """
        if os.environ["FC_TASK_ATTEMPT_ID"] == "0": sys.exit("the first try fails")
        for step in (1, 2):
            sys.stderr.write(f"\\r{step}/2"); sys.stderr.flush()
            until_go()
    """
    fetching = {"name": "fetch", "image": "busybox", "command": ["echo", "fetched"]}
    recovering.create(job(python_role(code=bar, retry=policy(1), initContainers=[fetching]), recovery={}))
    recovering.when(lambda status: retries(tasks(status)[0]))
    page.goto(f"{serve(recovering).address}jobs/{recovering.name}/job")
    lines = page.locator("#log-lines div")
    expect(lines).to_have_text(["1/2"])
    recovering.let_go("job-a-0")
    expect(lines).to_have_text(["2/2"])
    page.locator("#containers").get_by_role("link", name="fetch").click()
    expect(lines).to_have_text(["fetched"])
    page.locator("#failures .row").click()
    page.get_by_role("link", name="in the try that failed").click()
    expect(lines).to_have_text(["the first try fails"])


def test_a_reader_gets_no_buttons_and_the_next_page_begins_at_its_top(space, page):
    for number in range(100):
        space.create(job(name=f"job-{number}"))
    reader = kubeconfig_of_editor(space, role="view")
    page.goto(serve(space, KUBECONFIG=reader).address + "?sort=name")
    page.get_by_role("link", name="Next").click()
    first = page.get_by_role("link", name="job-50")
    expect(first).to_be_in_viewport()
    first.click()
    expect(page.locator("h1")).to_have_text("job-50")
    assert page.locator("#heading button").count() == 0


def test_without_the_token_the_browser_gets_nothing(space, page):
    space.create(job(name="secret"))
    address = serve(space).address
    answer = page.goto(re.sub(r"\w+/$", "", address))
    assert (answer.status, "secret" in page.content()) == (403, False)
    expect(page.locator("body")).to_contain_text("Open the address that `frameworkctl ui` printed")
    assert page.goto(address + "nothing/here").status == 404
    expect(page.get_by_role("heading")).to_have_text("There is no such page")
