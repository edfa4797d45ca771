# The ways of writing prompts and tests. The model echoes its prompt.
description: features
prompts:
  - file://prompts.txt
  - label: Logic
    raw: |
      Now:
      {# unsent #}{% if loud %}{{ text | upper }}{% elseif text === "a" %}A!{% else %}{{ text | dump }}{% endif %} \d {{ text.length }} {{ output }}
providers: [echo]
assertionTemplates:
  short: { type: javascript, value: output.length < 40, metric: Short }
defaultTest:
  vars: { output: plain }
  assert:
    - $ref: "#/assertionTemplates/short"
tests:
  - file://alike.csv
  - file://mixed.csv
  - file://rows.jsonl
  - description: Lists multiply
    vars: { text: [a, b], output: [one, two] }
    assert: [{ type: contains, value: one }]
  - vars: { text: "{{ other }} again\n", other: nested, loud: true }
    options: { prefix: "<", suffix: ">" }
    assert: [{ type: contains, value: again }]
  - vars: { text: "file://passage.txt" }
    options: { disableDefaultAsserts: true }
    assert: [{ type: contains, value: "file://passage.txt" }]
scenarios:
  - config:
      - vars: { text: red }
      - vars: { text: green }
        assert: [{ type: not-contains, value: Say }]
    tests:
      - assert: [{ type: contains, value: "{{text}}" }]
