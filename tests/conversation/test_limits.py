import threading

from tests.conversation.agents import outcome, reason
from tests.support.server import Response

CASES = 'case c for n in range(%d) {\nprompt = "Go {{ n }}."\nmax_time = %s\nrequire output == "ok"\n}'


def test_the_time_limit_stops_a_call_in_flight_and_a_longer_one_asks_again(stage):
    released = threading.Event()
    try:
        trial = stage.play(CASES % (1, "100ms"), lambda body: released.wait(60) and "ok")
    finally:
        released.set()
    assert (outcome(trial), reason(trial)) == ("failed", "the time limit was reached")
    assert trial["attempt"]["output"] == "" and "output_tokens" not in trial["attempt"]
    assert outcome(stage.play(CASES % (1, "60s"), "ok")) == "passed"


def test_waiting_to_try_again_does_not_count_towards_the_time_limit(stage):
    replies = [Response(status=429, headers={"retry-after": "1.2"}), "ok"]
    assert outcome(stage.play(CASES % (1, "1s"), lambda body: replies.pop(0))) == "passed"


def test_a_plan_holds_a_shared_state_and_image_once(workspace):
    (workspace.root / "a.png").write_bytes(b"\x89PNG" + b"abc" * 5000)
    plan = workspace.plan("""
    let shop = { orders: [{ name: "order {{ n }}" } for n in range(500)] }
    case c for n in range(50) {
      prompt = ["Case {{ n }}", image("a.png")]
      turn { prompt = [image("a.png")] }
      state = shop + { user: n }
      require changed("user")
    }
    """)
    text = plan.to_json()
    assert (text.count(b"order 499"), text.count(b"data:image")) == (1, 1)
    assert plan.from_json(text) == plan and plan.from_json(text).to_json() == text
