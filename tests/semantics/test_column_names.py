"""A header's letter case changes nothing."""

SPEC = """
model m { id = "openai/gpt-5-mini" }
let rows = load("rows.csv")
case c for row in rows if row.city in [each.city for each in rows] {
  system = "{% if row.city %}{{ row['land'] | upper }}{% endif %}"
  prompt = "{{ row.city }}?"
  solution = get(row, "land", "nowhere")
  require contains(output, row["land"])
}
"""


def cases(workspace, header):
    workspace.write(f"{header}\nOslo,Norway\nRome,Italy\n", "rows.csv")
    return [(case.id, case.messages, case.solution, case.values) for _, case in workspace.plan(SPEC).all_cases()]


def test_a_column_is_read_in_any_letter_case(workspace):
    clean = cases(workspace, "city,land")
    assert [(messages[0]["content"], solution) for _, messages, solution, _ in clean] == [
        ("NORWAY", "Norway"),
        ("ITALY", "Italy"),
    ]
    assert cases(workspace, "City,LAND") == clean


def test_two_columns_that_could_be_meant_are_an_error(workspace):
    workspace.write("City,CITY,land\nOslo,Bergen,Norway\n", "rows.csv")
    assert "`city`" in workspace.diagnostics(SPEC)[0].message
