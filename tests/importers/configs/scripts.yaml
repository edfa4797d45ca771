# Every assertion below meets every answer. The model echoes its prompt.
description: scripts
prompts: ["{{answer}}"]
providers: [echo]
defaultTest:
  vars:
    answer:
      - '{"mark": "8", "total": 16, "tags": "ab"}'
      - '{"mark": 8, "total": "88", "tags": [8, "a"]}'
      - '{"mark": [8], "total": 0, "tags": {"length": 0}}'
      - '{"mark": null, "total": null, "tags": 5}'
      - '{"mark": true, "total": 2, "tags": []}'
      - '{"mark": "eight"}'
      - '[[{"mark": 8}]]'
      - '"text"'
      - "null"
      - "{mark: 8} // out of ten"
      - 'So far: {"mark": 8, "tags": {"a": 1'
      - Use {braces, or not?} here
      - "😀😀"
      - "ab\rcd"
      - "\uFEFFcafe\u0301"
      - Straße
tests:
  - { description: order, assert: [{ type: javascript, value: JSON.parse(output).mark >= 7 }] }
  - { description: not_order, assert: [{ type: not-javascript, value: JSON.parse(output).mark < 7 }] }
  - { description: loose, assert: [{ type: javascript, value: JSON.parse(output).mark == 8 }] }
  - { description: two_keys, assert: [{ type: javascript, value: "const r = JSON.parse(output); r.mark === r.total" }] }
  - { description: named_key, assert: [{ type: javascript, value: "const mark = JSON.parse(output).mark; mark !== 8" }] }
  - { description: unread_key, assert: [{ type: not-javascript, value: "const n = JSON.parse(output).tags.length; output.length < 9 && n > 0" }] }
  - { description: sum, assert: [{ type: javascript, value: "const r = JSON.parse(output); r.mark + r.mark == r.total * 1" }] }
  - { description: ratio, assert: [{ type: javascript, value: "const r = JSON.parse(output); Math.abs(r.total / 2 - r.mark) < 0.5" }] }
  - { description: no_length, assert: [{ type: javascript, value: JSON.parse(output).tags.length !== 0 }] }
  - { description: fallback, assert: [{ type: javascript, value: "(JSON.parse(output).tags || []).includes(8)" }] }
  - { description: keys, assert: [{ type: javascript, value: "Object.keys(JSON.parse(output)).length > 2" }] }
  - { description: has, assert: [{ type: javascript, value: "!('total' in JSON.parse(output))" }] }
  - { description: length, assert: [{ type: javascript, value: output.trim().length <= 5 && output.length > 3 }] }
  - { description: replace, assert: [{ type: javascript, value: "output.replace(/\\W/g, '').slice(0, 4) === 'mark'" }] }
  - description: result_in_mean
    threshold: 0.6
    assert:
      - type: javascript
        value: |
          if (output.length < 6) return true;
          return { pass: false, score: output.length > 20 ? 0.3 : 0.1, reason: "long" };
      - { type: contains, value: a }
  - { description: dot, assert: [{ type: regex, value: "^.{4,5}$" }] }
  - { description: edits, assert: [{ type: levenshtein, value: abc, threshold: 3 }] }
  - { description: sharp, assert: [{ type: icontains, value: SS }] }
  - { description: form, assert: [{ type: contains, value: café, normalizeUnicode: true }] }
  - { description: any_map, assert: [{ type: contains-json }] }
  - { description: marked_map, assert: [{ type: contains-json, value: { type: object, required: [mark], properties: { mark: { type: number } } } }] }
