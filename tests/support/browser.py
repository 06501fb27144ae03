"""Headless Chromium, for looking at pages as a reader would."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

WIDTHS = {"desktop": 1100, "phone": 360}


@contextmanager
def chromium(executable):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        try:
            yield browser
        finally:
            browser.close()
