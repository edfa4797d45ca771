# Each answer is the JSON of the reply that the server gives.
description: tools
prompts: ["Reply {{answer}}"]
providers:
  - id: openai:chat:scripted
    config:
      apiBaseUrl: SERVER
      apiKey: none
      tool_choice: auto
      tools:
        - type: function
          function:
            name: get_weather
            description: The weather in a city.
            parameters:
              type: object
              properties: { city: { type: string }, unit: { type: string, enum: [C, F] } }
              required: [city]
        - { type: function, function: { name: get-time } }
defaultTest:
  vars:
    answer:
      - '{"content": "It is sunny in Oslo."}'
      - '{"tool_calls": [["get_weather", "{\"city\":\"Oslo\"}"]]}'
      - '{"tool_calls": [["get_weather", "{\"city\":\"Lima\",\"unit\":\"K\"}"]]}'
      - '{"tool_calls": [["get_weather", "{\"city\":\"Oslo\",\"unit\":null}"]]}'
      - '{"tool_calls": [["get_weather", "{}"]]}'
      - '{"tool_calls": [["get_weather", "{\"city\":"]]}'
      - '{"tool_calls": [["get_weather", "{\"city\":\"Oslo\"}"], ["get_weather", "{\"city\":\"Lima\"}"]]}'
      - '{"tool_calls": [["get-time", "{}"], ["get_weather", "{\"city\":\"Oslo\"}"]]}'
      - '{"tool_calls": [["get-time", "{\"zone\":\"CET\"}"]]}'
      - '{"tool_calls": [["book_flight", "{}"]]}'
      - '{"content": "Let me look.", "tool_calls": [["get_weather", "{\"city\":\"Oslo\"}"]]}'
tests:
  - { description: valid, assert: [{ type: is-valid-openai-tools-call }] }
  - { description: not_valid, assert: [{ type: not-is-valid-openai-tools-call }] }
  - { description: f1, assert: [{ type: tool-call-f1, value: [get_weather] }] }
  - { description: f1_partial, assert: [{ type: tool-call-f1, value: "get_weather, get-time", threshold: 0.6 }] }
  - { description: not_f1, assert: [{ type: not-tool-call-f1, value: [get-time] }] }
  - { description: calls, assert: [{ type: finish-reason, value: tool_calls }] }
  - { description: stops, assert: [{ type: finish-reason, value: stop }] }
  - { description: not_stops, assert: [{ type: not-finish-reason, value: stop }] }
  - { description: text, assert: [{ type: contains, value: Oslo }] }
  - { description: json_text, assert: [{ type: contains, value: '"name":"get_weather"' }] }
  - { description: name, assert: [{ type: javascript, value: "output[0].function.name === 'get_weather'" }] }
  - { description: argument, assert: [{ type: javascript, value: "JSON.parse(output[0].function.arguments).city === 'Oslo'" }] }
  - description: arguments
    assert: [{ type: equals, value: { city: Oslo }, transform: "JSON.parse(output[0].function.arguments)" }]
