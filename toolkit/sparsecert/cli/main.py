"""Argument parsing."""

import argparse

from sparsecert.cli.demo import demo


def main() -> None:
    parser = argparse.ArgumentParser(prog="sparsecert")
    parser.add_subparsers(required=True).add_parser("demo")
    parser.parse_args()
    demo()
