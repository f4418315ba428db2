import pytest
from playwright.sync_api import sync_playwright

from tests.analytics.conftest import folder, prices, wide_folder
from tests.views.browser import CHROMIUM, DESKTOP, PHONE

__all__ = ["folder", "prices", "wide_folder"]


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield chromium
        chromium.close()


@pytest.fixture(scope="module", params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def screen(request):
    return request.param
