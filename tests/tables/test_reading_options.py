from tests.command import cortec

SCHEMA = """
name = "doses"
privacy.max_rows_per_person = 1
columns.town = { type = "category", values = ["Zoë", "Vale"] }
columns.dose = { type = "real", edges = [0, 2, 2000] }
"""


def test_the_options_give_the_same_counts_as_a_clean_file(tmp_path):
    (tmp_path / "s.toml").write_text(SCHEMA, "utf-8")
    (tmp_path / "clean.csv").write_text("town,dose\nZoë,1234\nVale,1.5\n", "utf-8")
    (tmp_path / "odd.txt").write_text("1.234\ta\tZoë\n1,5\tb\tVale\n", "utf-16")
    check = ("check", "--schema", tmp_path / "s.toml", "--json")
    options = ("--encoding", "utf-16", "--delimiter", "tab", "--decimal", ",", "--no-header")
    clean = cortec(*check, tmp_path / "clean.csv")
    odd = cortec(*check, tmp_path / "odd.txt", *options, "--columns", "dose, id, town")
    assert (odd.status, odd.stdout) == (0, clean.stdout)
