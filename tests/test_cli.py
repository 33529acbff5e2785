import numpy as np
import pandas as pd
import pytest

from samples import real_file, simulate
from sparsecert.cli import tables
from sparsecert.cli.main import main

X, y = simulate(120, 4)
TABLE = pd.DataFrame(
    {
        "key": [f"C-{k}" for k in range(120)],
        "=price": X[:, 0].round(3),
        "région": np.where(X[:, 1] > 0, "North", "South"),
        "charge": np.where(np.arange(120) % 30, X[:, 2].round(3), np.nan),
        "churn": np.where(y, "Yes", "No"),
    }
)
CSV = TABLE.to_csv(index=False)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, *options, command="fit", name="data.csv"):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        status = main([command, name, "--target", "churn", *options])
        printed = capsys.readouterr()
        return status, printed.out.partition("proved gap")[0], printed.err

    return run


def test_fit_says_what_it_did_and_writes_its_outputs(run, tmp_path):
    status, out, _ = run(CSV, "--coefficients", "b.csv", "--predictions", "p.tsv", "--plot", "b.png")
    assert status == 0
    for line in (
        "key: left out",
        "charge: numeric; 4 missing",
        "région: text",
        "région=South",
        "Status: optimal",
    ):
        assert line in out
    assert "'=price" in pd.read_csv("b.csv")["feature"].tolist()
    assert (pd.read_csv("p.tsv", sep="\t")["prediction"] == TABLE["churn"]).mean() > 0.7
    assert sorted(file.name for file in tmp_path.iterdir()) == ["b.csv", "b.png", "data.csv", "p.tsv"]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeff" + CSV, []),
        (CSV.replace("\n", "\r\n"), []),
        (CSV.replace(",", ";"), []),
        (CSV.replace(",", "\t"), []),
        ("\n" + CSV.replace("\nC-7,", "\n\n,,,,\nC-7,") + "\n\n", []),
        (CSV.replace(",", " , "), []),
        (CSV.replace("\n", ",\n"), []),
        (CSV.replace("Yes", "YES", 3).replace("North", "north", 5), []),
        (CSV.replace("Yes", "Ｙｅｓ\u00a0", 3).replace("0.", "０.", 9), []),
        (TABLE.to_csv(index=False, na_rep="N/A"), []),
        (TABLE.to_csv(index=False, sep=";", decimal=",", na_rep=" "), ["--decimal", ","]),
        ("Report for May\n\n" + CSV, ["--skip-rows", "2"]),
        (CSV.encode("cp1252"), ["--encoding", "cp1252"]),
        (CSV.replace(",", "\t").encode("utf-16"), ["--encoding", "utf-16", "--sep", "tab"]),
    ],
    ids=range(14),
)
def test_ordinary_savings_give_the_same_result(run, content, options):
    assert run(content, *options)[:2] == run(CSV)[:2]


def test_excel_and_parquet_give_the_same_result(run):
    TABLE.rename(columns={"=price": "price"}).to_excel("data.xlsx", index=False)
    TABLE.rename(columns={"=price": "price"}).astype({"région": "category"}).to_parquet("data.parquet")
    assert (
        run(None, name="data.xlsx")[:2] == run(None, name="data.parquet")[:2] == run(CSV.replace("=", ""))[:2]
    )


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (TABLE.to_csv(index=False, sep=";", decimal=","), [], "--decimal ','"),
        (TABLE.to_csv(index=False, decimal=","), [], "--decimal ','"),
        (CSV.replace(".", ","), [], "--decimal"),
        (CSV, ["--decimal", ",", "--sep", ";"], "--sep"),
        (CSV.replace(",", ";"), ["--decimal", ","], "--decimal '.'"),
        ("Report for May\n" + CSV, [], "--skip-rows"),
        ("Report,,,,\n" + CSV, [], "--skip-rows"),
        (CSV.encode("cp1252"), [], "--encoding"),
        (CSV.encode("utf-16"), [], "--encoding"),
        (CSV, ["--encoding", "nope"], "nope"),
        ("", [], "empty"),
        (CSV.splitlines()[0], [], "no rows"),
        (None, [], "not a file"),
        (CSV.replace("key", "churn"), [], "Two columns"),
        (CSV.replace("Yes", "Maybe", 1), [], "has 3"),
        (CSV, ["--family", "poisson"], "needs numbers"),
        (CSV, ["--drop", "nope"], "--drop"),
        (CSV, ["--predictions", "./data.csv"], "is the input"),
        (CSV, ["--predictions", "a.csv", "--coefficients", "a.csv"], "Two outputs"),
        (CSV, ["--plot", "nowhere/a.png"], "folder"),
    ],
    ids=range(20),
)
def test_errors_are_one_line_that_names_the_cause(run, content, options, cause):
    status, _, error = run(content, *options)
    assert (status, error.count("\n")) == (1, 1)
    assert cause in error


def test_a_failed_run_leaves_no_file(run, tmp_path, monkeypatch):
    def full_disk():
        raise OSError("No space left")

    monkeypatch.setattr(tables, "_plots", full_disk)
    assert run(CSV, "--coefficients", "b.csv", "--plot", "b.png")[0] == 1
    assert [file.name for file in tmp_path.iterdir()] == ["data.csv"]


@pytest.mark.parametrize("method", ["lasso", "forward", "exact", "single-index"])
def test_methods_and_tuning(run, method):
    status, out, _ = run(CSV, "--method", method, "--tune", "--drop", "charge", "--cv", "2")
    assert (status, "charge" in out, f"\n{method}, " in out) == (0, False, True)


def test_a_numeric_target_is_a_regression(run):
    assert "gaussian, 116 rows (4 more have no target" in run(CSV, "--target", "charge")[1]


def test_compare(run):
    assert run(CSV, "--output", "table.csv", "--plot", "table.svg", command="compare")[0] == 0
    assert pd.read_csv("table.csv", index_col="method")["error"].idxmax() == "empty"


def test_telco_with_no_other_option(capsys):
    assert main(["fit", str(real_file("telco_churn.csv")), "--target", "Churn"]) == 0
    out = capsys.readouterr().out
    for line in (
        "customerID: left out",
        "TotalCharges: numeric; 11 missing",
        "Contract=Month-to-month",
        "optimal",
    ):
        assert line in out
    assert float(out.split("Cross-validated:")[1].splitlines()[2].split()[3]) > 0.83


def test_demo(capsys):
    assert main(["demo"]) == 0
    out = capsys.readouterr().out
    ours, reference = (
        float(line.split()[-3]) for line in out.splitlines() if line.startswith(("sparsecert", "CVXPY"))
    )
    assert ours == pytest.approx(reference, rel=1e-7)
    assert out.count("Status: optimal") == 2


def test_study_writes_a_table_and_a_figure(tmp_path):
    assert main(["study", "low-noise", "--repeats", "2", "--output", str(tmp_path)]) == 0
    assert len(pd.read_csv(tmp_path / "low-noise.csv")) == 6
    assert (tmp_path / "low-noise.png").read_bytes().startswith(b"\x89PNG")
