"""Writes Harbor job folders and ATIF trajectories by hand, in the loose forms that real ones take."""

import json


def trajectory(*steps, **fields):
    numbered = [{"step_id": number, **step} for number, step in enumerate(steps, 1)]
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "demo", "version": "1"}, "steps": numbered, **fields}


def user(text, **fields):
    return {"source": "user", "message": text, **fields}


def agent(text, *calls, results=(), **fields):
    step = {"source": "agent", "message": text, **fields}
    if calls:
        step["tool_calls"] = [{"tool_call_id": i, "function_name": name, "arguments": args} for i, name, args in calls]
    if results:
        step["observation"] = {"results": list(results)}
    return step


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def write_trial(job, task, reward, *, config=None, exception=None, trace=None, at="agent", **fields):
    """A reward is a number, a map of them or None."""
    job.mkdir(parents=True, exist_ok=True)
    folder = job / f"{task.rpartition('/')[2]}__{len(list(job.iterdir())):07}"
    settings = {"task": {"path": f"tasks/{task}"}, "agent": config or {"name": "demo", "model_name": "m"}}
    rewards = reward if isinstance(reward, dict) else {"reward": reward}
    result = {
        "task_name": task,
        "config": settings,
        "verifier_result": None if reward is None else {"rewards": rewards},
        "exception_info": exception and {"exception_type": exception, "exception_message": "it broke"},
    }
    write_json(folder / "config.json", settings)
    write_json(folder / "result.json", result | fields)
    if trace:
        write_json(folder / at / "trajectory.json", trace)
    return folder
