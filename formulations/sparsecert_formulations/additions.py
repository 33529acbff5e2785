"""What a researcher may add to a selection model: linear constraints on which columns are chosen.

M is derived, and each subset is refitted, from the data alone. Neither would see anything else.
"""

from typing import Any

import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap, ComponentSet
from pyomo.core.expr import identify_variables

HARMLESS = {pyo.Block, pyo.Var, pyo.Param, pyo.Set, pyo.RangeSet, pyo.SetOf, pyo.Expression, pyo.Suffix}
ADVICE = (
    "solve_selection derives M and refits each subset from the data alone, so it takes only linear constraints "
    "on z, has_size and variables of your own. Limit the coefficients with box=, or use a CVXPY formulation."
)


class Statement:
    """The parts of a model as :func:`selection` stated them, by which to tell what was changed."""

    def __init__(self, model: pyo.ConcreteModel) -> None:
        parts = model.component_data_objects((pyo.Constraint, pyo.Objective))
        continuous = model.coef, model.intercept, model.eta, model.loss, model.half_square
        self.expressions = [(part.name, part.expr) for part in parts]
        self.bounds = [(variable, variable.bounds) for family in continuous for variable in family.values()]
        self.cuts: list[Any] = []


def constraints_on_subsets(model: pyo.ConcreteModel) -> list[Any]:
    """The constraints that say which subsets are allowed. Refuses any other change to the model."""
    statement = model.statement
    _check_variables(model)
    for component in model.component_objects(active=True):
        if component.ctype not in HARMLESS | {pyo.Constraint, pyo.Objective}:
            raise _refusal(f"The {component.ctype.__name__} {component.name!r} is not supported")

    active = model.component_data_objects((pyo.Constraint, pyo.Objective), active=True)
    parts = {part.name: part for part in active}
    for name, expression in statement.expressions:
        if name not in parts or parts.pop(name).expr is not expression:
            raise _refusal(f"The model's own {name!r} was changed or deactivated")
    if model.objective.sense != pyo.minimize:
        raise _refusal("The sense of 'objective' was changed")

    cuts = ComponentSet(statement.cuts)
    added = [part for part in parts.values() if part not in cuts]
    continuous = ComponentMap(statement.bounds)
    for part in added:
        if part.ctype is pyo.Objective:
            raise _refusal(f"The objective {part.name!r} was added")
        for variable in identify_variables(part.expr):
            if variable in continuous:
                raise _refusal(f"The constraint {part.name!r} acts on {variable.name}")
        if part.body.polynomial_degree() not in (0, 1):
            raise _refusal(f"The constraint {part.name!r} is not linear")
    return [model.one_size, model.count, *added]


def _check_variables(model: pyo.ConcreteModel) -> None:
    for variable, bounds in model.statement.bounds:
        if variable.fixed:
            raise _refusal(f"The variable {variable.name} was fixed")
        if variable.bounds != bounds or not variable.is_continuous():
            raise _refusal(f"The bounds or the domain of {variable.name} were changed")
    for variable in [*model.z.values(), *model.has_size.values()]:
        if not variable.is_binary() or (variable.fixed and variable.value not in (0, 1)):
            raise _refusal(f"The variable {variable.name} is no longer binary")


def _refusal(finding: str) -> ValueError:
    return ValueError(f"{finding}. {ADVICE}")
