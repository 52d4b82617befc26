import pytest
from browser.lab import CHROMIUM, chromium, jupyterlab, run_again


@pytest.fixture(scope="module")
def browser(require):
    require(CHROMIUM, "no browser: put chromium or google-chrome on the PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("lab")) as started:
        yield started


@pytest.fixture(scope="module")
def small_page(lab, browser):
    """One kernel for a module's tests, on a laptop's screen."""
    with lab.notebook(browser, "import workbench as wb", viewport={"width": 1280, "height": 650}) as page:
        yield page


@pytest.fixture
def show(small_page):
    """Shows a new panel with these arguments, as the variable `panel`."""
    return lambda arguments="", before="": run_again(small_page, f"{before}\npanel = wb.Workbench({arguments})\npanel")
