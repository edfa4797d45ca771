"""A sound spec, into which tests type."""

HEAD = """import std.math
import "ours.tstone" as ours

# How to answer.
param style = "Be brief."
let rows = load("rows.csv")

model local {
  id = "small"
  endpoint = "http://127.0.0.1:1/v1"
}

matrix nightly {
  vary style in { terse: "Be brief.", wordy: "Explain." }
}

"""


def in_case(line):
    return f"""{HEAD}suite sums {{
  system = "{{{{ style }}}}"
  case sum for row in rows {{
    let wanted = row.answer
    prompt = row.question
    {line}
    require math.final_number(wanted)
  }}
}}
"""


def after(text):
    return in_case("") + text
