"""`python("file.py:function", ...)`, which the process that grades a trial answers itself."""

from contextlib import chdir

from touchstone_lang.errors import UserError
from touchstone_lang.execute.services import BaseService
from touchstone_lang.grading.evaluator import Tree
from touchstone_lang.grading.user_code import UserCode, user_traceback


class Service(BaseService):
    def prepare(self) -> None:
        code = UserCode(self.workshop.root)
        for target in {each for grading in self.workshop.plan.gradings.values() for each in _targets(grading.tree)}:
            try:
                with chdir(self.workshop.root):  # as in that process
                    code.function(target)
            except (Exception, SystemExit) as error:
                raise UserError(f"cannot load {target}: {user_traceback(error)}", "no call has been made") from None


def _targets(tree: Tree) -> list[str]:
    form, data, *children = tree
    own = [children[0][1]] if form == "call" and data[0] == "python" else []
    return own + [target for child in children for target in _targets(child)]
