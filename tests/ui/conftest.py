import pytest

from tests.support.screen import open_screen


@pytest.fixture
def start(configure):
    return lambda size=(120, 36), wait=True, **options: open_screen(configure(**options), size, wait)
