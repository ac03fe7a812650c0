import math
import re

import numpy as np
import pytest

from cortec.pages import render
from cortec.pages.bars import Series, bars
from cortec.pages.heat import Grid, heat_map
from cortec.pages.render import decimal, short
from cortec.pages.scale import Scale


def path(chart, name):
    return "".join(re.findall(rf'<path class="{name}"[^>]* d="([^"]*)"', chart))


def test_bars_and_intervals_are_drawn_to_one_scale_from_zero():
    chart = bars(["a", "b"], [Series("", [70, -10], [60, -20], [80, 0])], title="")
    assert re.findall(r"M(\d+) \S+?H(\d+)", path(chart, "bar s0")) == [
        ("200", "900"),
        ("200", "100"),
    ]
    assert re.findall(r"M(\d+) \S+?H(\d+)", path(chart, "whisker")) == [
        ("800", "1000"),
        ("0", "200"),
    ]


def test_a_missing_value_draws_no_bar():
    chart = bars(["a", "b"], [Series("", [math.nan, 1])], title="")
    assert path(chart, "bar s0").count("M") == 1


def test_labels_stay_text_in_both_charts():
    label = '"><script>'
    grid = Grid([label], [label], [label], np.array([[[5]]]))
    for chart in (
        bars([label], [Series(label, [1]), Series(label, [2])], title=label),
        heat_map(grid, 1, title=label),
    ):
        assert "<script>" not in chart
        assert "&lt;script&gt;" in chart


@pytest.mark.parametrize("values", [[], [0], [-3], [1], [0.004, 7e18], [-40_000, 90_000]])
def test_every_scale_has_distinct_ticks_on_the_chart(values):
    ticks = Scale.around(values, "count").ticks
    assert 2 <= len({tick.text for tick in ticks}) == len(ticks) <= 6
    assert all(0 <= tick.place <= 1000 for tick in ticks)


def test_a_heat_map_leaves_blank_what_could_be_zero_and_shades_the_rest_as_its_key_says():
    counts = [-50, 10, 11, 31, 32, 400, 5_000]
    chart = heat_map(Grid([""], ["row"], list("abcdefg"), np.array([[counts]])), 10, title="")
    key = re.findall(r'class="h(\d)"></i>([\d,]+) to ([\d,]+)', chart)
    shaded = {}
    for shade, low, high in key:
        span = range(int(low.replace(",", "")), int(high.replace(",", "")) + 1)
        assert len(span) > 20, "a shade is narrower than the interval"
        for start, length in re.findall(r"M(\d+) 0h(\d+)", path(chart, f"bar h{shade}")):
            shaded |= dict.fromkeys(range(int(start), int(start) + int(length)), span)
    assert sorted(shaded) == [2, 3, 4, 5, 6]
    assert all(counts[place] in span for place, span in shaded.items())


def test_cut_labels_keep_the_ends_that_tell_them_apart():
    assert short("x" * 200 + "1", 20) != short("x" * 200 + "2", 20)
    assert len(short("x" * 200, 20)) == 20


def test_small_and_large_numbers_are_written_without_exponents():
    assert [decimal(1e-6), decimal(1e6), decimal(0.12345)] == ["0.000001", "1,000,000", "0.123"]


@pytest.mark.parametrize("fault", [None, "cut short", "cannot be written"])
def test_a_chart_is_the_same_whatever_became_of_its_compiled_template(fault, tmp_path, monkeypatch):
    def drawn():
        render._environment.cache_clear()
        return bars(["<a>"], [Series("", [1])], title="")

    expected, folder = drawn(), tmp_path / "code"
    monkeypatch.setattr(render, "_CODE_FOLDER", folder)
    if fault == "cannot be written":
        folder.touch()
    assert drawn() == expected
    kept = list(tmp_path.glob("code/*"))
    assert len(kept) == (fault != "cannot be written")
    if fault == "cut short":
        kept[0].write_bytes(kept[0].read_bytes()[:20])
    assert drawn() == expected
    render._environment.cache_clear()
