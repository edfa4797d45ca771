# Each answer is the JSON of the reply that the server gives.
description: figures
prompts: ["Reply {{answer}}"]
providers:
  - id: openai:chat:scripted
    config: { apiBaseUrl: SERVER, apiKey: none, inputCost: 0.000001, outputCost: 0.000004, passthrough: { logprobs: true } }
defaultTest:
  vars:
    answer:
      - '{"content": "Sure.", "logprobs": [-0.01, -0.2], "usage": {"prompt_tokens": 100, "completion_tokens": 2}}'
      - '{"content": "Perhaps.", "logprobs": [-1.2, -0.4], "usage": {"prompt_tokens": 600, "completion_tokens": 99}}'
      - '{"content": "Who knows?", "logprobs": [-3, -2.5, -0.1], "usage": {"prompt_tokens": 600, "completion_tokens": 101}}'
      - '{"content": "At last.", "logprobs": [0], "delay": 2.1}'
tests:
  - { description: cost, assert: [{ type: cost, threshold: 0.001 }] }
  - { description: not_cost, assert: [{ type: not-cost, threshold: 0.0002 }] }
  - { description: latency, assert: [{ type: latency, threshold: 2000 }] }
  - { description: perplexity, assert: [{ type: perplexity, threshold: 1.5 }] }
  - { description: not_perplexity, assert: [{ type: not-perplexity, threshold: 3 }] }
  - { description: perplexity_score, assert: [{ type: perplexity-score, threshold: 0.3 }] }
  - { description: stops, assert: [{ type: finish-reason, value: STOP }] }
  - { description: not_cut_off, assert: [{ type: not-finish-reason, value: length }] }
