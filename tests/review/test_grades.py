from touchstone_lang.review.grades import Grades


def test_each_grade_reads_back_at_once_and_later():
    grades, kept = Grades(), {}
    for n in range(100):
        grade = {"outcome": "failed", "score": n / 100, "lines": [], "reason": "two\nlines"}
        kept[number := grades.add(grade)] = grade
        assert number and grades.read(number) == grade
    assert len(kept) == 100 and {number: grades.read(number) for number in kept} == kept
