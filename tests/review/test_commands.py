import pytest

from touchstone_lang.review.commands import EXAMPLES, read
from touchstone_lang.review.requirements import Unclear
from touchstone_lang.review.voice import is_echo


def summary(command):
    if command.correction is None:
        return command.verb
    fields = command.correction.model_dump(exclude_defaults=True)
    if check := command.correction.check:
        fields["check"] = " & ".join(f"{each.kind}={each.value}" for each in (check, *check.also))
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
        ("it must not say sorry because that is annoying", ["add avoids=sorry"]),
        ("it must not say sorry. That is annoying.", ["add avoids=sorry"]),
        ('it must not say "just because I can"', ["add avoids=just because I can"]),
        ("remove check 2, since it is too strict", ["remove 2"]),
        ("it must not say sorry at all", ["add avoids=sorry"]),
        ("it must mention Lima and not say sorry", ["add mentions=Lima & avoids=sorry"]),
        ("it must mention Lima and have at most 10 words", ["add mentions=Lima & most_words=10"]),
        ("it must mention Tokyo but not Kyoto", ["add mentions=Tokyo & avoids=Kyoto"]),
        ("it must not say sorry or start with Well", ["add avoids=sorry & never_starts=Well"]),
        ("it must not say sorry, and it must mention Lima", ["add avoids=sorry & mentions=Lima"]),
        ("it must mention The Hague", ["add mentions=The Hague"]),
        ("it must say the words the end", ["add mentions=the end"]),
        ("it must always end with a full stop", ["add ends=. always"]),
        ("it must end in a period or a question mark", ['add ends="." or "?"']),
        ("it must not use exclamation marks", ["add avoids=!"]),
        ("it must mention period", ["add mentions=period"]),
        ("it must not have more than two sentences", ["add most_sentences=2"]),
        ("it must be not more than two sentences", ["add most_sentences=2"]),
        ("it must not have fewer than 3 words", ["add least_words=3"]),
        ("it must have more than 3 words", ["add least_words=4"]),
        ("it should not have failed", ["should_pass"]),
        ("yes but it must not say sorry", ["yes", "add avoids=sorry"]),
        ("yes, but only here", ["only_here"]),
    ],
)
def test_plain_phrases(words, expected):
    assert [summary(each) for each in read(words)] == expected


@pytest.mark.parametrize("words", ["", "Thank you.", "yes and no", "it must dance", "it must", "no, undo"])
def test_anything_else_is_not_guessed_at(words):
    assert read(words) is None


@pytest.mark.parametrize(
    "words",
    [
        "it must mention the capital",
        "it must not say anything rude",
        "it must not say sorry unless it is wrong",
        "it must not say sorry twice",
        "it must end with a question",
        "it must start with a capital letter",
        "it must call the customer by name",
        "it must mention Lima and be polite",
        "it must mention Lima or start with Peru",
        "it must not say sorry and mention Lima",
    ],
)
def test_words_that_may_not_be_meant_literally_are_asked_about(words):
    with pytest.raises(Unclear, match=r"\?$"):
        read(words)


def test_every_example_that_the_page_shows_is_understood():
    assert all(read(words) for words in EXAMPLES)


def test_the_rooms_own_voice_is_told_from_a_reviewer_who_interrupts():
    speech = "It answered: Always remove check one. Yes. This one passed. Do you agree?"
    assert all(is_echo(words, speech) for words in ("Always remove check one.", "yes", "Do you agree?"))
    assert not any(is_echo(words, speech) for words in ("I agree", "No, this one should have failed.", "next"))
