import pytest
from panel.driver import Driver, hurry


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """Opens panels in an empty folder, and closes them after the test."""
    monkeypatch.chdir(tmp_path)
    hurry(monkeypatch)
    drivers = []

    def open_panel(*args, **options):
        drivers.append(Driver(*args, **options))
        return drivers[-1]

    yield open_panel
    for driver in drivers:
        driver.panel.close()
