import pytest

from touchstone_lang.review.commands import EXAMPLES, read
from touchstone_lang.review.voice import is_echo


def summary(command):
    if command.correction is None:
        return command.verb
    fields = command.correction.model_dump(exclude_defaults=True)
    if check := fields.get("check"):
        fields["check"] = "=".join(check.values())
    return " ".join(f"{name}" if value is True else f"{value}" for name, value in fields.items())


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("Yes.", ["yes"]),
        ("Yes, I agree!", ["agree"]),
        ("No, that should have failed.", ["should_fail"]),
        ("it shouldn’t have passed", ["should_fail"]),
        ("No. It must mention Nairobi.", ["no", "add mentions=Nairobi"]),
        ("No, that should have failed, because it must never say sorry.", ["should_fail", "add avoids=sorry"]),
        ("It shouldn't say “as an AI”", ["add avoids=as an AI"]),
        ("Always, it must be under twenty-five words.", ["add most_words=24 always"]),
        ("it should always call the tool look up", ["add calls=look_up always"]),
        ("it must say always", ["add mentions=always"]),
        ("Remove check to.", ["remove 2"]),
        ("remove the second check for every case", ["remove 2 always"]),
        ("Change check 2 to one hundred and twenty.", ["limit 2 120.0"]),
        ("Set the pass mark to 50%.", ["threshold 0.5"]),
        ("pass at 0.8", ["threshold 0.8"]),
        ("score len(output) < 9", ["add expression=len(output) < 9 False"]),
        ("add to the rubric: Be strict, always", ["extend_rubric Be strict, always"]),
        ("The judge should have said no.", ["label"]),
    ],
)
def test_plain_phrases(words, expected):
    assert [summary(each) for each in read(words)] == expected


@pytest.mark.parametrize("words", ["", "Thank you.", "yes and no", "it must dance", "it must", "no, undo"])
def test_anything_else_is_not_guessed_at(words):
    assert read(words) is None


def test_every_example_that_the_page_shows_is_understood():
    assert all(read(words) for words in EXAMPLES)


def test_the_rooms_own_voice_is_told_from_a_reviewer_who_interrupts():
    speech = "It answered: Always remove check one. Yes. This one passed. Do you agree?"
    assert all(is_echo(words, speech) for words in ("Always remove check one.", "yes", "Do you agree?"))
    assert not any(is_echo(words, speech) for words in ("I agree", "No, this one should have failed.", "next"))
