import pytest

from cortec.curator.ledger import Ledger
from cortec.schema.model import Schema
from tests.command import cortec


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "stays.csv"
    rows = [f"{n // 2},{'ab'[n % 2]},{20 + n % 61},{'yes' if n % 3 else 'no'}" for n in range(600)]
    path.write_text("\n".join(["patient,ward,age,died", *rows]))
    return path


@pytest.fixture
def schema(tmp_path):
    return tmp_path / "schema.toml"


def test_the_skeleton_depends_on_the_header_alone(table, schema, tmp_path):
    assert cortec("init", table, "--target", "died", "-o", schema).status == 0
    table.write_text("patient,ward,age,died\n")
    cortec("init", table, "--target", "died", "-o", tmp_path / "again.toml")
    assert (tmp_path / "again.toml").read_text() == schema.read_text()
    assert Ledger.default().accounts() == ()


def test_an_unfinished_skeleton_says_what_is_left_and_a_finished_one_works(table, schema):
    cortec("init", table, "--only", "ward", "-o", schema)
    outcome = cortec("check", table, "--schema", schema)
    assert outcome.status == 2
    assert "privacy.max_rows_per_person" in outcome.stderr
    assert "columns.ward.type" in outcome.stderr
    assert "category" in outcome.stderr
    text = schema.read_text().replace('type = ""', 'type = "category"')
    schema.write_text(
        text.replace("# values = []", 'values = ["a", "b"]').replace("# max_", "max_")
    )
    assert cortec("check", table, "--schema", schema).status == 0


def test_a_schema_is_never_overwritten(table, schema):
    schema.write_text("hours of work")
    outcome = cortec("init", table, "--public", "-o", schema)
    assert (outcome.status, schema.read_text()) == (2, "hours of work")


def test_the_person_is_named_and_never_drafted(table, schema):
    flags = ("--person", "Patient", "--max-rows-per-person", 2)
    assert cortec("init", table, "--public", *flags, "-o", schema).status == 0
    loaded = Schema.load(schema)
    assert (loaded.name, list(loaded.columns)) == ("stays", ["ward", "age", "died"])
    assert (loaded.privacy.person, loaded.privacy.max_rows_per_person) == ("patient", 2)
    assert loaded.origin.source == "public"


def test_discovery_and_the_release_share_one_account_and_one_total(table, schema, tmp_path):
    flags = ("--target", "died", "--person", "patient", "--max-rows-per-person", 2)
    assert (
        cortec("init", table, *flags, "--epsilon", 900, "--delta", 1e-9, "-o", schema).status == 0
    )
    assert cortec("run", table, "--schema", schema, "--epsilon", 2, "-o", tmp_path).status == 0
    [account] = Ledger.default().accounts()
    assert (account.epsilon, account.delta) == (902, 1e-9)
    assert "epsilon 902" in cortec("verify", tmp_path / "release.json").stdout


def test_semicolons_decimal_commas_a_byte_order_mark_and_na_run_with_no_edit(schema, tmp_path):
    path = tmp_path / "export.csv"
    rows = [f"{n % 40},{n % 9};{'NA' if n % 5 else 'süd'};{n % 2}" for n in range(300)]
    path.write_text("\r\n".join(["größe;ort;y", *rows]), encoding="utf-8-sig")
    assert cortec("init", path, "--target", "y", "--public", "-o", schema).status == 0
    assert [c.type for c in Schema.load(schema).columns.values()] == ["real", *["category"] * 2]
    assert cortec("run", path, "--schema", schema, "--epsilon", 2, "-o", tmp_path).status == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--public", "--epsilon", 1, "--delta", 1e-9], "Choose one"),
        (["--epsilon", 1], "needs both"),
        (["--delta", 1e-9], "needs both"),
        (["--epsilon", "nan", "--delta", 1e-9], "epsilon must be"),
        (["--target", "dead"], '--target: {} has no column "dead"'),
        (["--target", "died", "--person", "DIED"], "cannot be both"),
        (["--max-rows-per-person", 0], "from 1 to"),
        (["--name", " "], "--name"),
    ],
)
def test_a_mistake_gets_one_message_and_no_file(table, schema, flags, message):
    outcome = cortec("init", table, *flags, "-o", schema)
    assert outcome.status == 2
    assert message.format(table) in outcome.stderr
    assert not schema.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("age,AGE\n1,2\n", "duplicate header"),
        ("age,sex\n", "has no rows"),
        (",".join(f"c{n}" for n in range(301)) + "\n" + ",".join("1" * 301), "--only"),
    ],
    ids=["duplicate", "empty", "wide"],
)
def test_a_table_that_cannot_be_drafted_is_refused(table, schema, content, message):
    table.write_text(content)
    outcome = cortec("init", table, "--public", "-o", schema)
    assert outcome.status == 2
    assert message in outcome.stderr


def test_a_first_row_that_looks_like_a_person_is_not_taken_for_a_header_in_silence(table, schema):
    table.write_text("39,State-gov,77516\n50,Private,83311\n")
    assert "someone's row" in cortec("init", table, "-o", schema).stderr
