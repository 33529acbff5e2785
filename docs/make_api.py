"""Print the API reference in Markdown, from the docstrings."""

import inspect
import re

import sparsecert as sc
import sparsecert_formulations
from sparsecert.crosscheck import Check, Report
from sparsecert.estimators.base import CertifiedModel
from sparsecert.model.penalty import AnyPenalty

ESTIMATORS = [name for name in sc.__all__ if name.endswith(("Classifier", "Regressor"))]
SHARED = {"CertifiedModel": CertifiedModel}
PLOTS = ["path", "cv", "clusters", "criterion", "convergence", "comparison"]


def members(module, names, prefix=""):
    return {prefix + name: getattr(module, name) for name in names}


def sections():
    workflow = ["PathCV", "compare"]
    rest = [name for name in sc.__all__ if name not in ESTIMATORS + workflow]
    yield "Estimators", members(sc, ESTIMATORS) | SHARED | members(sc, workflow)
    yield "Problems and solvers", members(sc, rest) | {"Report": Report, "Check": Check}
    yield "Plots", members(sc.plots, PLOTS, "plots.")
    yield "Theory", members(sc.theory, sc.theory.__all__, "theory.")
    yield "Studies", members(sc.studies, sc.studies.__all__, "studies.")
    yield "Formulations", members(sparsecert_formulations, sparsecert_formulations.__all__, "formulations.")


def signature(function):
    """Without annotations, and with defaults that print the same everywhere."""
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    shown = inspect.Signature([p for p in parameters if p.name != "self"])
    return re.sub(r"<function <lambda> at \w+>", "...", str(shown))


def markdown(docstring):
    """Turn numpydoc's sections into lists."""
    text = re.sub(r":(?:func|class):(`\w+`)", r"\1", inspect.cleandoc(docstring)).replace("``", "`")
    text = re.sub(r"(?m)^(\w+)\n-+$", r"**\1**\n", text)
    text = re.sub(r"(?m)^([\w, ]+) : (.*[^.,;])\n    (?=[A-Z\"+])", r"\1 : \2. ", text)
    return re.sub(r"(?m)^([\w, ]+) : ", r"- `\1`: ", text).replace("\n    ", "\n  ")


def entry(name, thing):
    if isinstance(thing, dict):
        return [f"### `{name}`", "By name: " + ", ".join(f"`{key}`" for key in thing) + "."]
    lines = [f"### `{name}`"]
    if inspect.isfunction(thing) or {"__init__", "__new__"} & set(vars(thing)):
        lines.append(f"`{name}{signature(thing)}`")
    lines.append(markdown(thing.__doc__))
    own = vars(thing) if inspect.isclass(thing) else {}
    methods = [
        f"- `.{key}{signature(method)}`: {' '.join(markdown(method.__doc__).split())}"
        for key, method in ((vars(AnyPenalty) | own) if thing is sc.Penalty else own).items()
        if inspect.isfunction(method) and method.__doc__ and not key.startswith("_")
    ]
    return lines + ["**Methods**", "\n".join(methods)] * bool(methods)


def reference():
    parts = [
        "# API reference",
        "`make api` writes this page from the docstrings. Names are in `sparsecert`, and `formulations` is\n"
        "`sparsecert_formulations`. Every estimator has the attributes and methods of `CertifiedModel`, and\n"
        "scikit-learn's `predict` and `score`.",
    ]
    for title, things in sections():
        parts += [f"## {title}", *(part for item in things.items() for part in entry(*item))]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(reference())
