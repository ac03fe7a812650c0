import pytest

import cortec
from tests.browser import NARROW, WIDE, fits, opened
from tests.release.samples import HOSTILE, sample

pytestmark = pytest.mark.slow

# How far the labels of any chart are from lining up with its marks, in pixels.
MISFIT = """Math.max(...[...document.querySelectorAll(".plot")].map(plot => {
    const box = selector => plot.querySelector(selector).getBoundingClientRect();
    const [labels, marks] = [box(".labels"), box("svg")];
    return Math.abs(labels.top - marks.top) + Math.abs(labels.height - marks.height);
}))"""


@pytest.mark.parametrize("shape", ["paper", "five_axes", "many_classes", "long", "hostile"])
def test_the_page_fits_wide_and_narrow_windows_even_with_everything_open(shape, tmp_path):
    cortec.review(sample(shape), output=tmp_path / "review.html")
    with opened(tmp_path / "review.html") as page:
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        for width in (WIDE, NARROW):
            assert fits(page, width)
            assert page.evaluate(MISFIT) < 1
        for link in page.locator("a").all():
            assert page.locator(link.get_attribute("href")).count() == 1


def test_raw_numbers_are_one_click_away_and_charts_print(tmp_path):
    cortec.review(sample("hostile"), output=tmp_path / "review.html")
    with opened(tmp_path / "review.html") as page:
        assert page.locator("h1").inner_text() == HOSTILE
        assert page.locator("script, img").count() == 0
        first = page.locator("figure.released").first
        assert not first.locator("table").is_visible()
        first.get_by_text("Raw numbers").click()
        assert first.locator("table").is_visible()
        page.emulate_media(media="print")
        assert first.locator("svg").is_visible()
        assert not page.locator("nav").is_visible()
        assert fits(page, 690), "wider than a sheet of A4"
        assert page.pdf(format="A4").startswith(b"%PDF")
