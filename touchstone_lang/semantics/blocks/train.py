"""`train`: how `touchstone train` turns this spec's trials into training data."""

from touchstone_lang.grading.faults import Lack
from touchstone_lang.plan.plan import Plan
from touchstone_lang.plan.training import Training
from touchstone_lang.semantics import types
from touchstone_lang.semantics.body import read_body
from touchstone_lang.semantics.bounds import TEXT
from touchstone_lang.semantics.kinds import Key, Kind, register
from touchstone_lang.semantics.scope import Symbol
from touchstone_lang.semantics.selectors import select

_ROLES = ("teacher", "student")


def _conclude(symbol: Symbol, plan: Plan) -> Training | None:
    scope = symbol.scope
    body = read_body(symbol.node, scope)
    named = {}
    for role in _ROLES:
        with scope.session.recovering():
            if role in body.settings:
                named[role] = select(body.settings[role].value, scope, plan)
    values = body.values(scope, skip=_ROLES)
    roles = {role: candidate.name for role, candidate in named.items() if candidate}
    return Training.model_validate({"name": symbol.name, **values, **roles}) if len(roles) == len(named) else None


def _leaves_some(share: float) -> float:
    if share == 1:
        raise Lack("holding out every case leaves nothing to train on")
    return share


def _above_zero(share: float) -> float:
    if share == 0:
        raise Lack("expected more than 0")
    return share


register(
    Kind(
        "train",
        "How `touchstone train` turns trials into training data.",
        keys={
            "teacher": Key(types.Type("model"), "The candidate whose good trials are copied. By default every one."),
            "student": Key(
                types.Type("model"),
                "The candidate whose pass rates choose the RL tasks. By default all but the teacher.",
            ),
            "holdout": Key(
                types.SHARE, "The share of cases kept out of training. 20% by default.", convert=_leaves_some
            ),
            "threshold": Key(types.SHARE, "The lowest score to copy. By default a trial must pass its case."),
            "gap": Key(
                types.SHARE,
                "The least difference in score within a preference pair. 25% by default.",
                convert=_above_zero,
            ),
            "base": Key(TEXT, 'The weights to train: a Hugging Face name such as "Qwen/Qwen3-0.6B", or a folder.'),
            "reasoning": Key(types.BOOL, "Whether examples keep the teacher's thinking. By default they do not."),
        },
        referable=False,
        conclude=_conclude,
        plan_field="trainings",
    )
)
