"""``sparsecert study``."""

from argparse import Namespace

from sparsecert.cli.writing import picture_writer, print_table, table_writer, write_all
from sparsecert.studies import STUDIES


def study_command(options: Namespace) -> None:
    """Run a named study, and write its table and figure."""
    study = STUDIES[options.name]
    options.output.mkdir(parents=True, exist_ok=True)
    size = {} if options.repeats is None else {"repeats": options.repeats}
    table = study.run(seed=options.seed, n_jobs=options.jobs, **size)
    print(study.claim, end="\n\n")
    print_table(table)
    files = [options.output / f"{options.name}{suffix}" for suffix in (".csv", ".png")]
    picture = picture_writer(lambda ax: study.plot(table, ax).set_title(study.claim))
    write_all({files[0]: table_writer(table), files[1]: picture})
    print(f"\nWrote {files[0]} and {files[1]}")
