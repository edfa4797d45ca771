import ast
import re
from ipaddress import ip_address, ip_network

from tests.survey.logs import GUESTS, conversation, every_row, hotel, surveyed, written
from touchstone_lang.survey import literals
from touchstone_lang.survey.fakes import Fakes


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
    again = workspace.touchstone("survey", "-o", "real")
    assert (again.code, "holds real personal data" in again.err) == (2, True)


def test_comments_and_unnamed_strings_of_copied_code_are_searched_too():
    real = ["Ferdinand", "Achterberg", "7c1e9a44b2f04d6e8a35c0d19f7b62aa", "q8Zr2LmV0pXs7TbN4kWd", "867-2391"]
    source = '# Ask {} {} <fa@corp.test>\nSALT = b"{}"\nuse("{}")\nprint("Ring 415 {}")\n'.format(*real)
    module = ast.parse(source)
    cleaned = literals.cleaned(source, module, Fakes([], "key", records=literals.values_in(source, module)))
    assert [each for each in real if each in cleaned] == []
    assert len(bytes.fromhex(ast.parse(cleaned).body[0].value.value.decode())) == 16


def test_a_name_inside_an_id_that_a_search_returns_is_replaced(workspace):
    search = "find_id_by_name_zip", {"first_name": "Priya", "last_name": "Raman", "zip": "94110"}, "priya_raman_77"
    surveyed(workspace, [conversation("Priya Raman, 94110. My id?", search, ("say", "It is priya_raman_77."))])
    assert not re.search("(?i)priya|raman|94110", "\n".join(written(workspace.root / "survey").values()))
    assert len(every_row(workspace)[0]["must_say"]) == 1


def order(number, record, asked="", answer="It goes to Paris.", system="Quote the Price List. Gold ships to London."):
    record = {"order_id": f"O{number}", "city": "Paris"} | record
    row = conversation(
        f"Where does O{number} go? {asked}", ("get_order", {"order_id": f"O{number}"}, record), ("say", answer)
    )
    row["messages"][0]["content"] = system
    return row


def everything(workspace):
    return "\n".join(written(workspace.root / "survey").values())


def test_a_name_is_replaced_unless_it_is_known_to_be_a_things(workspace):
    record = {"name": "Emma Price", "next_of_kin": {"name": "Barnaby Thorn"}, "children": [{"name": "Tobias"}]}
    record |= {"guardian": "Odalys O'Rourke", "referred_by": "Marmaduke Ellery", "sorted_by": "Date"}
    record |= {"items": [{"name": "Water Bottle"}], "gift": {"sku": "K1", "name": "Desk Lamp"}}
    surveyed(workspace, [order(1, record)])
    assert not re.search("Emma|Barnaby|Thorn|Tobias|Odalys|Rourke|Marmaduke|Ellery", everything(workspace))
    kept = every_row(workspace)[0]["state"]["orders"]["O1"]
    assert (kept["items"], kept["gift"], kept["sorted_by"]) == (record["items"], record["gift"], "Date")
    assert "Quote the Price List." in everything(workspace)


def test_a_password_in_prose_is_removed_even_when_personal_data_is_kept(workspace):
    said = ["my password is Xhunter2", "The password is sunshine.", "pwd=letmein", "My password is expired."]
    rows = [order(n, {}, each, "Not Xhunter2. It goes to Paris.") for n, each in enumerate(said)]
    surveyed(workspace, rows, "--keep-personal-data")
    assert not re.search("hunter2|sunshine|letmein", everything(workspace))
    assert "My password is expired." in everything(workspace)


def test_a_part_of_a_name_is_replaced_only_where_it_stands_for_the_person(workspace):
    names = ["Emma Price", "Paris Green", "Jack London", "Ann Gold"]
    looks = {"tier": "Gold", "colour": "Green"}
    rows = [
        order(
            n,
            {"customer_name": name} | looks | ({} if n else {"product": "Jack Daniels"}),
            "Is Jack Daniels in it?" * (n == 0),
            f"{name.split()[0]}, it goes to Paris.",
        )
        for n, name in enumerate(names)
    ]
    assert surveyed(workspace, rows)["cases"] == 4
    assert not re.search("|".join([*names, "Emma", "Ann"]), everything(workspace))
    assert list(written(workspace.root / "survey" / "prompts").values()) == [rows[0]["messages"][0]["content"]]
    for number, row in enumerate(every_row(workspace)):
        record = row["state"]["orders"][f"O{number}"]
        assert (record["city"], record["tier"], record["colour"]) == ("Paris", "Gold", "Green")
        assert row["solution"][-1]["agent"] == f"{record['customer_name'].split()[0]}, it goes to Paris."
    assert "Is Jack Daniels in it?" in everything(workspace)


def test_an_ip_address_gets_a_valid_fake_and_what_only_looks_like_one_stays(workspace):
    same = {"bind": "0.0.0.0", "local": "127.0.0.1", "mask": "255.255.255.0", "version": "1.2.3.4", "n": "1.2.3.400"}
    surveyed(workspace, [order(1, same | {"seen_from": "81.2.69.142"})])
    record = every_row(workspace)[0]["state"]["orders"]["O1"]
    assert {key: record[key] for key in same} == same
    assert ip_address(record["seen_from"]) in ip_network("198.18.0.0/15")


def test_a_name_that_nothing_marks_is_replaced_and_places_products_and_words_are_not(workspace):
    order = {
        "order_id": "A1",
        "city": "Charlotte",
        "product": "Victoria Blend",
        "note": "Left with Omar Petersen today.",
    }
    asked = "Grant me this: Maria Gonzalez ordered A1 for Sophia in Austin, by way of Santa Clara. Will it come in May?"
    surveyed(workspace, [conversation(asked, ("get_order", {"order_id": "A1"}, order), ("say", "It is in Charlotte."))])
    text = "\n".join(written(workspace.root / "survey").values())
    assert [name for name in ("Maria", "Gonzalez", "Sophia", "Omar", "Petersen") if name in text] == []
    kept = "Grant me", "in Austin", "Santa Clara", "Will it come in May", "in Charlotte", "Victoria Blend"
    assert [each for each in kept if each not in text] == []
