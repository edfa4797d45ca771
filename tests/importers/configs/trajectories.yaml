# Each answer lists the calls that the agent makes.
description: trajectories
prompts: ["Call {{answer}}"]
providers: [file://agent.mjs]
tracing: { enabled: true, otlp: { http: { enabled: true, host: 127.0.0.1, port: 4318 } } }
defaultTest:
  vars:
    answer:
      - "[]"
      - '[["find_order", {"id": 7}], ["refund", {"id": 7, "amount": 5}]]'
      - '[["refund", {"id": 7, "notify": false, "request_id": "a"}], ["Find_Order", {"id": "7"}]]'
      - '[["find_user", {}], ["find_order", {}], ["weather", {}], ["refund", {"id": 7, "notify": true}]]'
      - '[["shell", {"command": ["pytest", "-q"]}], ["refund", {"id": 8}]]'
      - '[["shell", {}]]'
tests:
  - { description: used, assert: [{ type: "trajectory:tool-used", value: [find_order, refund] }] }
  - { description: not_used, assert: [{ type: "not-trajectory:tool-used", value: [weather, shell] }] }
  - { description: counted, assert: [{ type: "trajectory:tool-used", value: { pattern: find_*, max: 1 } }] }
  - { description: order, assert: [{ type: "trajectory:tool-sequence", value: [find_*, refund] }] }
  - { description: exact_order, assert: [{ type: "trajectory:tool-sequence", value: { mode: exact, steps: [{ name: refund }] } }] }
  - { description: args, assert: [{ type: "trajectory:tool-args-match", value: { name: refund, args: { id: 7 } } }] }
  - { description: not_args, assert: [{ type: "not-trajectory:tool-args-match", value: { pattern: "*order", arguments: { id: 7 } } }] }
  - description: exact_args
    assert:
      - type: trajectory:tool-args-match
        value: { name: refund, args: { id: 7 }, mode: exact, defaults: { notify: false }, ignore: "*_id" }
  - { description: commands, assert: [{ type: "trajectory:step-count", value: { type: command, pattern: pytest, min: 1 } }] }
  - { description: steps, assert: [{ type: "trajectory:step-count", value: { type: [tool, command], min: 1, max: 2 } }] }
