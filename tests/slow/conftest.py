import pytest

from tests.support import browser as browsers
from tests.support.clusters import unavailable


@pytest.fixture(scope="module")  # and no wider, since it keeps an event loop running
def browser():
    if not browsers.CHROMIUM:
        unavailable(browsers.MISSING)
    with browsers.chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with browsers.watched_page(browser) as opened:
        yield opened
