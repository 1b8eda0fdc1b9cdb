from hypothesis import given
from hypothesis import strategies as st

from framework_controller.agent import lastwords
from framework_controller.agent.tail import KEPT_BYTES, Tail


def tail_of(*chunks):
    tail = Tail()
    for stream, chunk in chunks:
        tail.add(stream, chunk)
    return tail


def test_a_piece_of_a_printed_line_does_not_join_the_error():
    traceback = b'Traceback (most recent call last):\n  File "a.py", line 1, in f\nValueError: bad batch'
    tail = tail_of((1, b"step"), (2, traceback), (1, b" 3"), (2, b"\n"), (1, b"\n"))
    assert lastwords.headline(lastwords.find_error(tail.whole().decode())) == "ValueError: bad batch"


def test_a_line_that_never_ends_stands_where_it_was_written():
    tail = tail_of((1, b"one\n\r5/9"), (2, b"an error\nand"), (1, b""), (2, b""))
    assert tail.whole() == b"one\n\r5/9\nan error\nand"


def test_a_line_without_an_end_takes_bounded_memory():
    assert len(tail_of(*[(1, b"x" * 1000)] * 1000).whole()) < 1.1 * KEPT_BYTES


@given(st.lists(st.tuples(st.sampled_from([1, 2]), st.text("x\r\n", max_size=4))))
def test_however_the_streams_take_turns_each_keeps_its_lines(writes):
    chunks = [(stream, text.replace("x", str(stream)).encode()) for stream, text in writes]
    kept = tail_of(*chunks).whole().split()
    for stream in (1, 2):
        written = b"".join(chunk for each, chunk in chunks if each == stream)
        assert [line for line in kept if str(stream).encode() in line] == written.split()
