import re

from tests.survey.logs import GUESTS, conversation, every_row, hotel, surveyed, written


def test_no_personal_value_or_key_is_written_and_the_cases_still_work(workspace):
    key = "sk-" + "A1b2" * 8
    profile = {"name": "Priya Raman", "email": "priya@corp.test", "dob": "1984-03-09", "last_four": "4242"}
    profile |= {"address": {"street": "12 Harbour Road", "zip": 94110}, "notes": {"priya@corp.test": key}}
    own = conversation(
        f"i am priya_raman_77, born March 9, 1984. Card 4111 1111 1111 1111, SSN 078-05-1120, key {key}",
        ("get_guest", {"guest_id": "priya_raman_77"}, profile),
        (
            "update_guest",
            {"guest_id": "priya_raman_77", "email": "new@corp.test"},
            profile | {"email": "new@corp.test"},
        ),
        ("say", "Thanks, Priya. The card ending in 4242 is for 12 Harbour Road, 94110."),
    )
    found = surveyed(workspace, [*hotel(), own])
    assert (found["cases"], found["needs_review"]) == (17, [])
    text = "\n".join(written(workspace.root / "survey").values())
    real = ["priya", "raman", "corp.test", "mail.test", "1984-03-09", "March 9", "4111 1111", "078-05", "Harbour"]
    real += ["867-5309", "94110", "4242", key, *(name for guest in GUESTS for name in guest if name != "Will")]
    assert [each for each in real if re.search(rf"(?i)(?<![a-z0-9]){re.escape(each)}", text)] == []
    assert "Will" not in text
    assert "You will use the tools." in text
    (row,) = (row for row in every_row(workspace) if "guests" in row["expected"])
    (guest_id,) = row["expected"]["guests"]
    assert guest_id in row["prompt"]
    assert guest_id.startswith(row["state"]["guests"][guest_id]["name"].lower().replace(" ", "_"))


def test_fakes_are_the_same_in_every_survey_and_can_be_turned_off(workspace):
    surveyed(workspace, hotel())
    for name, more in (("again", []), ("real", ["--keep-personal-data"])):
        workspace.touchstone("survey", "-o", name, *more)
    assert written(workspace.root / "again") == written(workspace.root / "survey")
    assert "Solberg" in written(workspace.root / "real")["simulator.py"]


def test_a_name_inside_an_id_that_a_search_returns_is_replaced(workspace):
    search = "find_id_by_name_zip", {"first_name": "Priya", "last_name": "Raman", "zip": "94110"}, "priya_raman_77"
    surveyed(workspace, [conversation("Priya Raman, 94110. My id?", search, ("say", "It is priya_raman_77."))])
    assert not re.search("(?i)priya|raman|94110", "\n".join(written(workspace.root / "survey").values()))
    assert len(every_row(workspace)[0]["must_say"]) == 1
