"""`python("file.py:function", ...)`, which the process that grades a trial answers itself."""

from contextlib import chdir

from touchstone_lang.execute.services import BaseService
from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.grading.user_code import UserCode
from touchstone_lang.harnesses.loading import alone, load_function


class Service(BaseService):
    def prepare(self) -> None:
        code = UserCode(self.workshop.root)
        for target in {each for grading in self.workshop.plan.gradings.values() for each in _targets(grading.tree)}:
            # That process starts in the spec's folder too.
            with alone(), self.workshop.graded_with.importing(), chdir(self.workshop.root):
                load_function(code, target)


def _targets(tree: Tree) -> list[str]:
    form, data, *children = tree
    own = [children[0][1]] if form == "call" and data[0] == "python" else []
    return own + [target for child in children for target in _targets(child)]
