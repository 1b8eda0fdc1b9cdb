"""A sweep of Hugging Face's Trainer, as a researcher follows it in the terminal and on the page."""

import re

from playwright.sync_api import expect

from framework_controller.sandbox import tools
from tests.support import programs
from tests.support.browser import fits_a_narrow_window, serve
from tests.support.cli import ok, rows
from tests.support.status import code
from tests.support.waiting import until


def test_it_shows_live_figures_outlives_a_stopped_trial_and_its_pods_and_names_the_best(recovering, page):
    space = recovering
    tools.pytorch(print)
    flags = "--no-project", "--image=localhost/sandbox/pytorch", f"--code={programs.ROOT / 'examples/pytorch'}"
    flags += "--name=lr", "-eOMP_NUM_THREADS=1", "--metric=loss", "--metric=eval_loss", "--sweep=LR=1e-5,3e-3,1e-4,5"
    steps = "$([ $LR = 5 ] && echo 99999 || echo 150)"
    ok(space, "submit", "job", *flags, f"nice python hf_trainer.py --output /tmp/out --lr $LR --steps {steps}")
    ok(space, "submit", "job", "--no-project", "--image=busybox", "--name=report", "--after=lr", "true")

    live = until(lambda: (row := rows(ok(space, "get", "lr"))["lr-4"])[1] not in "-*" and row, seconds=600)
    assert (float(live[1]) > 2, live[3]) == (True, "Running")
    address = serve(space).address
    page.goto(f"{address}jobs/{space.name}/lr-4")
    expect(page.locator(".plot h3")).to_have_text(
        [re.compile(f"^{each} [0-9]") for each in ("eval_loss", "loss", "Steps per second")]
    )
    expect(page.locator("#origin")).to_contain_text(re.compile("Submitter.*as its client says.*hf_trainer.py", re.S))
    assert fits_a_narrow_window(page)
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("dialog")).to_contain_text("report waits for it, and will fail unless another trial")
    page.get_by_role("dialog").get_by_role("button", name="Stop").click()
    expect(page.locator("#heading .state")).to_have_text("Stopped")
    assert page.locator(".mark").count() == 0

    assert (ok(space, "wait", "lr"), code(space.completed("report"))) == (
        "lr has completed: 3 Succeeded, 1 Stopped\n",
        0,
    )
    space.delete("pods")
    until(lambda: not space.pods())
    shown, sweep = ok(space, "get", "lr", "--sort=eval_loss", "--reverse"), space.sdk().get_sweep("lr")
    printed = [each.text for each in space.sdk().logs("lr-2") if "eval_loss" in each.text]
    assert sweep.best.metrics["eval_loss"].last == float(re.search(r"'eval_loss': '?([\d.]+)", printed[-1])[1])
    assert re.search(r"Best: +lr-2 \(LR=3e-3\), with the least eval_loss, [\d.]+\n", shown), shown
    assert [name for name in rows(shown) if name.startswith("lr-")] == ["lr-4", "lr-1", "lr-3", "lr-2"], shown
    assert rows(shown)["lr-2"][0] == "*"

    page.get_by_role("link", name="Sweep lr").click()
    expect(page.locator(".curves h2")).to_contain_text("eval_loss by step")
    expect(page.locator(".curve")).to_have_count(4)
    expect(page.locator(".curve.best")).to_have_attribute("data-name", "lr-2")
    ends = [each.bounding_box()["y"] for each in page.locator(".curve circle").all()]
    assert (max(ends), min(ends)) == (ends[1], ends[3])  # the least loss is drawn lowest
    assert page.locator(".curve.best path").evaluate("path => path.getTotalLength()") > 0
    page.locator("thead").get_by_role("link", name="LR").click()
    expect(page.locator("tbody .name a")).to_have_text(["lr-1", "lr-3", "lr-2", "lr-4"])
    page.locator(".curves").get_by_role("link", name="loss", exact=True).click()
    expect(page.locator(".curves h2")).to_contain_text(re.compile("^loss by step"))
    assert fits_a_narrow_window(page)
