import shutil

from tests.support.experiments import needs_sandbox
from tests.support.needs import ROOT

pytestmark = needs_sandbox


def test_the_first_round_of_the_example_on_one_base(lab):
    shutil.copytree(ROOT / "examples/improve", lab.workspace.root, dirs_exist_ok=True)
    text = (lab.workspace.root / "improve.tstone").read_text()
    assert lab.workspace.plan(text).experiments["tuning"].bases == ("votes", "nearest")
    lab.workspace.write(text.replace("[votes, nearest]", "votes").replace("  rounds = 2", "  rounds = 1"))

    result = lab.workspace.touchstone("improve", "spec.tstone", "-o", "out")
    assert result.code == 0 and "The method teach improved votes." in result.out
    assert [each["editable_surface_touched"] for each in lab.curve("control")] == [[]]
    for method, file in (("search", "settings.json"), ("teach", "examples.tsv")):
        stepped, trajectory = lab.curve(method)
        assert (stepped["mode"], trajectory["mode"], stepped["tree"]) == ("stepped", "trajectory", trajectory["tree"])
        assert stepped["editable_surface_touched"] == [file]
    assert stepped["holdout"]["interval"][0] > 0
