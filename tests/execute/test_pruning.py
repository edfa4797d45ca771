from tests.execute.specs import right, sums
from tests.support.server import ModelServer


def test_pruning_keeps_what_is_pinned_and_what_can_be_reused(workspace):
    with ModelServer(right) as server:
        sums(workspace, server.url, 3)
        pinned = workspace.run().json["run"]
        workspace.touchstone("baseline", "-o", "main.json")
        ids = [workspace.run("--fresh").json["run"] for _ in range(3)]
        assert workspace.touchstone("prune", "--keep", "1", "--dry-run").out.split()[:2] == [ids[1], ids[0]]
        listed = workspace.touchstone("prune", "--keep", "1", "--dry-run", "--json").json
        assert listed == {"format": 1, "dry_run": True, "runs": [ids[1], ids[0]], "freed_bytes": None}
        assert "removed 2 runs" in workspace.touchstone("prune", "--keep", "1").out
        assert [run["run"] for run in workspace.touchstone("runs", "--json").json["runs"]] == [ids[2], pinned]
        assert [trial["attempt"]["output"] for trial in workspace.trials("--run", pinned)] == [
            f"It is {n}." for n in (1, 2, 3)
        ]
        assert workspace.run().json["calls"]["made"] == 0
