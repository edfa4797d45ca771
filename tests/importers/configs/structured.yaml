# Under a JSON Schema, promptfoo parses an answer before it checks it.
description: structured
prompts: ["Echo {{answer}}"]
providers:
  - id: openai:chat:echo
    config:
      apiBaseUrl: SERVER
      apiKey: none
      response_format: { type: json_schema, json_schema: { name: review, schema: { type: object } } }
defaultTest:
  vars:
    answer: ['{"mark": 8.0, "2": 1e-7}', '{"mark": 3}', Eight]
tests:
  - { description: key, assert: [{ type: javascript, value: output.mark === 8 }] }
  - { description: parsed_twice, assert: [{ type: not-javascript, value: JSON.parse(output).mark === 8 }] }
  - { description: text, assert: [{ type: equals, value: '{"2":1e-7,"mark":8}' }] }
  - { description: is_json, assert: [{ type: is-json }] }
