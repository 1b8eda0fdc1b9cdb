"""Other systems' jobs under `frameworkctl run`, with real programs."""

from tests.support import programs

EXAMPLES = programs.ROOT / "examples" / "convert"


def test_an_indexed_jobs_pods_meet_through_its_own_service(live):
    done = live.ctl("run", EXAMPLES / "indexed-job.yaml")
    assert (done.returncode, "[worker-1] hello from from-job-0" in done.stdout) == (0, True), done.stdout
