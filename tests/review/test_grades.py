from touchstone_lang.review.grades import Grades


def test_each_grade_reads_back_at_once_and_later():
    grades, kept = Grades(), {}
    for n in range(100):
        grade = {"outcome": "failed", "score": n / 100, "lines": [], "reason": "two\nlines"}
        kept[number := grades.add(grade)] = grade
        assert number and grades.read(number) == grade
    assert len(kept) == 100 and {number: grades.read(number) for number in kept} == kept


def test_grades_that_differ_only_by_the_answer_are_kept_once():
    def grade(**values):
        line = {"kind": "require", "label": "x", "outcome": "failed", "values": values}
        return {"outcome": "failed", "score": 0, "lines": [line | {"values": {}, "lines": [line]}]}

    grades = Grades()
    assert grades.add(grade(output="a", n="1")) == grades.add(grade(output="b", n="1")) != grades.add(grade(n="2"))
