# Every assertion below meets every answer. The model echoes its prompt.
description: assertions
prompts: ["{{answer}}"]
providers: [echo]
defaultTest:
  vars:
    city: Paris
    answer:
      - Paris
      - paris
      - " Paris "
      - The capital is Paris, France.
      - Pairs
      - "London\nParis"
      - "yes"
      - "no"
      - "42"
      - "42.0"
      - It costs 1,042 dollars
      - ٤٢
      - Straße
      - STRASSE
      - café au lait
      - "a  b\tc"
      - "true"
      - "null"
      - "[1, 2]"
      - '[{"mark": 8}]'
      - '{"mark": 8, "tags": ["a", "b"], "ok": true}'
      - '{"ok": true, "tags": ["a", "b"], "mark": 8.0}'
      - '{"mark": 10, "tags": [], "ok": 1, "note": null}'
      - '{"mark": 0, "tags": {}, "note": "fine"}'
      - '{"note": "Paris", "tags": "a b"}'
      - "```json\n{\"mark\": 8}\n```"
      - 'Sure: {"mark": 8} and {"note": 1}'
      - NaN
      - It's Paris, isn't it? I cannot say... (the capital).
tests:
  - { description: equals, assert: [{ type: equals, value: Paris }] }
  - { description: equals_word, assert: [{ type: equals, value: no }] }
  - { description: equals_number, assert: [{ type: equals, value: 42.0 }] }
  - { description: equals_template, assert: [{ type: equals, value: " {{ city }} " }] }
  - { description: equals_json, assert: [{ type: equals, value: { mark: 8, tags: [a, b], ok: true } }] }
  - { description: equals_list, assert: [{ type: equals, value: [1, 2] }] }
  - { description: not_equals, assert: [{ type: not-equals, value: Paris }] }
  - { description: not_equals_json, assert: [{ type: not-equals, value: [1, 2] }] }
  - { description: contains, assert: [{ type: contains, value: "{{city}}" }] }
  - { description: contains_number, assert: [{ type: contains, value: 42 }] }
  - { description: contains_space, assert: [{ type: contains, value: " " }] }
  - { description: icontains, assert: [{ type: icontains, value: PARIS }] }
  - { description: icontains_sharp, assert: [{ type: icontains, value: straße }] }
  - { description: not_icontains, assert: [{ type: not-icontains, value: paris }] }
  - { description: contains_any, assert: [{ type: contains-any, value: [London, 42, "{{city}},"] }] }
  - { description: contains_all, assert: [{ type: contains-all, value: 'capital, "Paris, France"' }] }
  - { description: icontains_any, assert: [{ type: icontains-any, value: "YES, CAFÉ" }] }
  - { description: not_icontains_all, assert: [{ type: not-icontains-all, value: [MARK, TAGS] }] }
  - { description: starts_with, assert: [{ type: starts-with, value: Pa }] }
  - { description: not_starts_with, assert: [{ type: not-starts-with, value: Paris }] }
  - { description: regex_digits, assert: [{ type: regex, value: '^\d+$' }] }
  - { description: regex_end, options: { suffix: "\n" }, assert: [{ type: regex, value: "Paris$|no" }] }
  - { description: regex_word, assert: [{ type: regex, value: '^\w+\s[\w\s]+$' }] }
  - { description: regex_boundary, assert: [{ type: regex, value: 'caf\b' }] }
  - { description: regex_named, assert: [{ type: regex, value: '(?<c>[A-Z])\k<c>' }] }
  - { description: regex_any, assert: [{ type: regex, value: "n[^]P" }] }
  - { description: not_regex, assert: [{ type: not-regex, value: "^{{city}}" }] }
  - { description: is_json, assert: [{ type: is-json }] }
  - { description: not_is_json, assert: [{ type: not-is-json }] }
  - description: schema
    assert: [{ type: is-json, value: &schema { type: object, required: [mark], properties: { mark: { type: integer, minimum: 5 } } } }]
  - { description: not_schema, assert: [{ type: not-is-json, value: *schema }] }
  - { description: contains_json, assert: [{ type: contains-json }] }
  - { description: contains_schema, assert: [{ type: contains-json, value: *schema }] }
  - { description: not_contains_json, assert: [{ type: not-contains-json }] }
  - { description: not_contains_schema, assert: [{ type: not-contains-json, value: *schema }] }
  - { description: words, assert: [{ type: word-count, value: 3 }] }
  - { description: words_between, assert: [{ type: word-count, value: { min: 2, max: 4 } }] }
  - { description: not_words, assert: [{ type: not-word-count, value: { max: 1 } }] }
  - { description: levenshtein, assert: [{ type: levenshtein, value: Paris, threshold: 2 }] }
  - { description: not_levenshtein, assert: [{ type: not-levenshtein, value: Paris }] }
  - { description: rouge_n_15, assert: [{ type: rouge-n, value: "The capital is Paris, isn't it.", threshold: 0.15 }] }
  - { description: rouge_n_30, assert: [{ type: rouge-n, value: "The capital is Paris, isn't it.", threshold: 0.3 }] }
  - { description: rouge_n_55, assert: [{ type: rouge-n, value: "The capital is Paris, isn't it.", threshold: 0.55 }] }
  - { description: rouge_n_70, assert: [{ type: rouge-n, value: "The capital is Paris, isn't it.", threshold: 0.7 }] }
  - { description: not_rouge_n_60, assert: [{ type: not-rouge-n, value: "The capital is Paris, isn't it.", threshold: 0.6 }] }
  - { description: gleu_5, assert: [{ type: gleu, value: "The capital is Paris, isn't it.", threshold: 0.05 }] }
  - { description: gleu_10, assert: [{ type: gleu, value: "The capital is Paris, isn't it.", threshold: 0.1 }] }
  - { description: gleu_50, assert: [{ type: gleu, value: "The capital is Paris, isn't it.", threshold: 0.5 }] }
  - description: rouge_in_mean
    threshold: 0.7
    assert: [{ type: rouge-n, value: Paris France, threshold: 0.9 }, { type: contains, value: P }]
  - { description: latency, assert: [{ type: latency, threshold: 600000 }, { type: contains, value: a }] }
  - { description: js_key, assert: [{ type: javascript, value: JSON.parse(output).mark === 8 }] }
  - { description: js_true, assert: [{ type: javascript, value: JSON.parse(output).ok === true }] }
  - { description: js_length, assert: [{ type: javascript, value: JSON.parse(output).tags.length === 0 }] }
  - { description: js_includes, assert: [{ type: javascript, value: "JSON.parse(output).tags.includes('a')" }] }
  - { description: js_one_of, assert: [{ type: javascript, value: "[8, 10].includes(JSON.parse(output)['mark'])" }] }
  - { description: js_text, assert: [{ type: javascript, value: "output.toLowerCase().trim().endsWith('paris') && !output.includes('\\n')" }] }
  - { description: js_pattern, assert: [{ type: javascript, value: "/^paris$/im.test(output) || output.match(/\\d{3}/) !== null" }] }
  - { description: js_split, assert: [{ type: javascript, value: "output.split(/\\s+/).length === 3" }] }
  - { description: js_vars, assert: [{ type: javascript, value: output.includes(context.vars.city) }] }
  - { description: js_template, assert: [{ type: javascript, value: "output.slice(0, 5) === '{{city}}'" }] }
  - { description: js_some, assert: [{ type: javascript, value: "['yes', 'no'].some(w => output.startsWith(w))" }] }
  - { description: js_number, assert: [{ type: javascript, value: "output.length > 20 ? 0 : 0.3" }] }
  - { description: js_threshold, assert: [{ type: javascript, value: output.length / 10, threshold: 0.6 }] }
  - { description: js_typeof, assert: [{ type: javascript, value: "typeof JSON.parse(output).note === 'string'" }] }
  - { description: js_null, assert: [{ type: javascript, value: JSON.parse(output).note === null }] }
  - { description: js_defined, assert: [{ type: javascript, value: JSON.parse(output).note !== undefined }] }
  - { description: js_differs, assert: [{ type: javascript, value: JSON.parse(output).mark !== 8 }] }
  - { description: js_falsy, assert: [{ type: javascript, value: "!JSON.parse(output).mark" }] }
  - { description: js_either, assert: [{ type: javascript, value: "const r = JSON.parse(output); r.mark > 9 || r.note === 'Paris'" }] }
  - { description: js_unread, assert: [{ type: javascript, value: "const r = JSON.parse(output); output.length < 7" }] }
  - { description: not_js, assert: [{ type: not-javascript, value: JSON.parse(output).mark === 8 }] }
  - description: js_statements
    assert:
      - type: javascript
        value: |
          try {
            const result = JSON.parse(output); // may throw
            if (!Array.isArray(result.tags)) return false;
            return { pass: result.mark >= 7 && result.mark <= 9, score: 1, reason: "the mark" };
          } catch (error) {
            return false;
          }
  - { description: python, assert: [{ type: python, value: "context['vars']['city'].lower() in output.lower() and 4 < len(output) < 9" }] }
  - { description: python_json, assert: [{ type: python, value: "json.loads(output)['mark'] == 8" }] }
  - { description: transform, options: { transform: output.trim() }, assert: [{ type: equals, value: PARIS, transform: output.toUpperCase() }] }
  - description: weights_alone
    assert: [{ type: icontains, value: paris, weight: 9 }, { type: contains, value: P }, { type: contains, value: z, weight: 0 }]
  - description: weights_and_threshold
    threshold: 0.5
    assert: [{ type: icontains, value: paris, weight: 2 }, { type: is-json }, { type: contains, value: mark }, { type: contains, value: z, weight: 0 }]
  - description: fraction
    threshold: 0.6
    assert: [{ type: javascript, value: "Math.min(1, output.length / 20)" }, { type: icontains, value: paris }]
  - description: set
    assert: [{ type: assert-set, assert: [{ type: contains, value: "{{city}}" }, { type: word-count, value: 1 }] }]
  - description: set_threshold
    assert: [{ type: assert-set, threshold: 0.5, assert: &either [{ type: contains, value: "{{city}}" }, { type: is-json }] }]
  - description: set_in_mean
    threshold: 0.6
    assert: [{ type: assert-set, weight: 2, assert: *either }, { type: word-count, value: 1 }]
