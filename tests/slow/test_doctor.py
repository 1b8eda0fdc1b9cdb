"""`doctor --gpus` as far as it goes with pretend GPUs."""

from framework_controller.sandbox import tools


def test_the_all_reduce_runs_in_the_users_image_and_says_that_pytorch_sees_no_gpu(recovering, free_gpus):
    tools.pytorch(print)
    done = recovering.ctl("doctor", "--image=localhost/sandbox/pytorch", "--gpus=1")
    assert (done.returncode, done.stdout.count("ok  ")) == (1, 5), done
    assert "PyTorch sees no GPU" in done.stdout.partition("FAIL")[2], done.stdout
