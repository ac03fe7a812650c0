import numpy as np
import pytest

from cortec.api.evaluate import evaluate
from tests.assess.people import COLUMNS, STRANGERS, TEST, TRAIN, only, schema
from tests.browser import NARROW, WIDE, fits, opened

SCRIPT = "<script>alert(1)</script>"
IMAGE = '"><img src=x onerror=alert(1)>' + "w" * 200


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """On rows that wrong the islanders, with markup in a name, a column, a category and a class."""

    def dressed(frame):
        marked = frame.replace({"island": SCRIPT, "yes": IMAGE})
        return marked.rename(columns={"region": IMAGE})

    columns = only("age", "job") | {
        "weight": COLUMNS["weight"] | {"edges": list(range(30, 161, 2))},
        IMAGE: {"type": "category", "values": ["north", "south", SCRIPT]},
        "ill": {"type": "category", "values": ["no", IMAGE]},
    }
    made = STRANGERS.assign(
        ill=STRANGERS.ill.mask(STRANGERS.region == "island", "no"),
        job=np.where(STRANGERS.index == 0, SCRIPT, STRANGERS.job),
    )
    path = tmp_path_factory.mktemp("report") / "report.html"
    table = schema(name=SCRIPT, columns=columns, positive=IMAGE)
    evaluate(dressed(made), train=dressed(TRAIN), test=dressed(TEST), schema=table, output=path)
    return path


def test_markup_in_names_and_cells_stays_text(report):
    page = report.read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<img" not in page


@pytest.mark.parametrize("columns", [["age"], ["ill"]])
def test_a_single_column_still_gets_a_report(tmp_path, columns):
    keys = {} if columns == ["ill"] else {"target": None, "positive": None}
    table, path = schema(columns=only(*columns), **keys), tmp_path / "report.html"
    result = evaluate(STRANGERS, train=TRAIN, test=TEST, schema=table, output=path)
    assert result.synthetic.tv2 is result.synthetic.auc is result.synthetic.seen_error is None
    assert "Confidential" in path.read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_browser_shows_the_report_offline_at_any_width(report):
    with opened(report) as page:
        assert page.locator("#confidential").bounding_box()["y"] < 300
        assert page.locator("script, img").count() == 0
        assert "outside the schema: 1 of 400" in page.locator(".note.warn").first.inner_text()
        worst = page.locator("#subgroups tbody tr").first.inner_text()
        assert f"{SCRIPT} misrepresented" in worst
        assert "Likelihood ratio" in page.locator("#attacks").inner_text()
        assert page.locator("#columns figure").count() == 5
        for section in ("subgroups", "pairs", "columns"):
            assert page.locator(f"#{section} .bar.s1").first.evaluate("bar => bar.getBBox().width")
        assert fits(page, WIDE)
        assert fits(page, NARROW)
