import pytest
from browser.lab import CHROMIUM, chromium, jupyterlab


@pytest.fixture(scope="module")
def browser(require):
    require(CHROMIUM, "no browser: put chromium or google-chrome on the PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("lab")) as started:
        yield started
