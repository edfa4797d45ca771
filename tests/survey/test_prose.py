"""Personal data as people type it."""

import json
import re

import pytest
from stdnum.gb import nhs

from touchstone_lang.grading.dates import dates_in
from touchstone_lang.survey.calls import Call
from touchstone_lang.survey.fakes import Fakes
from touchstone_lang.survey.recordings import Recording, Step


def faked(said, record=None, asked="How can I help?"):
    call = Call("get_order", {"order_id": "A1"}, json.dumps(record or {}))
    steps = [Step(asked, []), Step("", [call]), Step("Noted.", [])]
    real = Recording("1", "", "success", "", ["Hello.", said], steps, [call], 0)
    fake = Fakes([real], "key").recording(real)
    return fake.turns[1], fake.calls[0].value


@pytest.mark.parametrize(
    "said",
    [
        "Ring me on <07911231548> if it changes.",
        "Text me at <4155552602>.",
        "<07700900312> is best after 5",
        "try <(020) 7946-0958> or <+447911231548>",
        "whatsapp <447911231548> pls",
        "I'm on <0044 7911 231548>",
        "it's <+44 (0)7911 231548>",
        "home <415.555.2602>, work <1-212-555-0188>",
        "reach my wife, <06 12 34 56 78>",
        "<0412-345-678> anytime",
        "use <98765 43210> instead",
        "office <2125550188>x204",
        "DOB <3rd March> 1984",
        "d.o.b. <03/03>/84",
        "I was born on the <21st of June>, 1990",
        "Date of birth: <Sept 4>, 1975",
        "my birthday is <march 3rd>",
        "dob <14-Feb>-1969",
        "DOB:<03MAR>1984",
        "birthdate 1984/<3/17>",
        "<17.11>.1984 is my date of birth",
        "born in Leeds on <7 Aug> '61",
        "I live at <41 Harcourt> Terrace, Leeds <LS6> <2QT>.",
        "i live at <9 wexcombe> close, bristol <bs3> <4qt>",
        "Flat 2, <221B Baker> Street, London <NW1> <6XE>",
        "<1600 N. Fairview> Ave, Apt 4, Springfield, IL <62704>-<1234>",
        "<350 5th> Avenue, New York NY <10118>",
        "my dob: <19840303>",
        "passport no.<533481200>",
        "PO Box <123>, Austin, TX <78701>",
        "<14 Mill> Hill, or else leeds <ls6> <2qt>",
        "postcode <sw1a1aa>",
        "We are in Ottawa, <K1A> <0B1>",
        "<Lindenstraße 12>, <10969> Berlin",
        "<12 rue de Rivoli>, <75004> Paris",
        "sort code <20-45-77>, acct <55779911>",
        "a/c no. <5577 9911>",
        "routing #<021000021> account #<000123456789>",
        "my member id is ZX<880011>",
        "Policy no: POL-<2291-8841>",
        "passport is <533481200>",
        "driving licence MORGA<753116>SM9IJ",
        "NI is QQ <12 34 56> C",
        "my social is <078 05 1120>",
        "tax ID <12-3456789>",
        "NHS no <9434765919>",
        "the CVV is <734>",
        "security code <0734>",
        "my pin's <4821>",
        "mail <jo.bloggs> at <fastmail> dot com",
        "It's me, <23/11>/1979.",
        "<Zephyrine> <Achterkamp>, <4 June> 1988, here.",
        "Geburtsdatum: <12.05>.1967",
        "I turn 40 on <March 9th>.",
        "Send it to <40-47-84> <70872490>.",
        "<83920174655> is what you have for me",
        "use <5520-193847>-001",
        "Car is <1HGCM82633A004352>, device <3C:22:FB:9A:10:7E>",
        "the code you texted is <661204>",
        "I'm @<rosie_a88> on twitter",
        "my name is <sandra> <oyelaran> and i need help",
        "Regards,\n<Xiadani> <Mbeki>",
        "mother's maiden name <Featherstonehaugh>",
        "login is jo / <Hunter2!xyz>",
        "Passwort: <Sommer2024>",
        "see https://portal.test/reset?t=<Zk8s7Hq2Lx9Vb3Nm5Pw1Rt6Y>",
    ],
)
def test_what_is_marked_here_is_replaced(said):
    text, _ = faked(re.sub("[<>]", "", said))
    assert [each for each in re.findall("<(.*?)>", said) if each.lower() in text.lower()] == []


@pytest.mark.parametrize(
    "said",
    [
        "Move it to 2027-03-17 14:00, or 17/03/2027 1400.",
        "Order 4155552602 and ORD-2125550188, which is 2125550188, came to 3125550199.",
        "Pay £4155552603 or 4155552.604 off account 12, under policy 2024.",
        "It is at 41.55552602, as of 1700000000. Seat B2 2PM, the M1 8GB, 3 March 2027.",
        "I need 2 more days to drive, and 100 200 300 of them.",
        "I bought it on 3 March 2015. Order date: 2019-05-04, shipped 2019-05-06, from 10/11/2018 - 12/11/2018.",
        "Python 3.10.12 gives 0x80070005 at 1920x1080 in getUserAccountByIdV2Handler, with a budget of 25000000.",
        "What is 12345678 * 87654321? See /usr/lib/python3/dist-packages/gettingStartedWithOAuth2.",
        "I am happy today, and this is great stuff. Mein Passwort ist falsch.",
    ],
)
def test_ids_amounts_and_other_dates_stay(said):
    record = {"order_number": "4155552602", "parts": [{"ref": "ORD-2125550188"}], "total": 3125550199}
    assert faked(said, record) == (said, record)


@pytest.mark.parametrize(
    ("asked", "said", "real"),
    [
        ("And your date of birth?", "Book 4 May 2027. It's 3 March 1984", "3 March"),
        ("What is your account number, please?", "It's 55779911.", "55779911"),
        ("Which postcode?", "ls62qt", "ls62qt"),
    ],
)
def test_a_bare_value_is_known_by_the_question_that_it_answers(asked, said, real):
    text, _ = faked(said, asked=asked)
    assert real not in text.lower().replace("march", "March")
    assert ("4 May 2027" in text) == ("4 May 2027" in said)


def test_fields_that_identify_a_person_are_replaced():
    record = {"account_no": "55779911", "sort_code": "20-45-77", "cvv": "734", "cardCvc": 512, "to": "4155552602"}
    record |= {"insurer_member_no": "bupa880011", "policyNumber": 7712345, "passport_no": "X1234567"}
    record |= {"driving_licence": "D9876543", "tax_id": "12-3456789", "postcode": "LS6 2QT"}
    record |= {"acct": 83920174.0, "bank": "no. 73918264"}
    text, fake = faked("It costs 734.", record | {"limit": 734})
    assert [key for key in record if fake[key] == record[key] or type(fake[key]) is not type(record[key])] == []
    assert (text, fake["limit"]) == ("It costs 734.", 734)


def test_a_number_whose_checksum_shows_what_it_is_is_replaced_in_any_field():
    record = {"a": "gb33bukb20201555555555", "b": "111.444.777-35", "c": "12345678Z", "d": "RSSMRA85T10A562S"}
    others = {"e": "111.444.777-36", "f": "12345678A", "g": "9434765919"}
    fake = faked("Hi.", record | others)[1]
    assert [key for key in fake if fake[key] == (record | others)[key]] == [*others]
    assert "RSSMRA" not in fake["d"]


def test_bare_digits_are_replaced_when_their_whole_column_passes_one_checksum():
    valid = [f"94347659{n}{check}" for n in range(1, 8) for check in range(10) if nhs.is_valid(f"94347659{n}{check}")]
    rows = [{"ref": each, "order": str(int(each) + 1000)} for each in valid]
    fake = faked("Hi.", {"rows": rows})[1]["rows"]
    assert [row["order"] for row in fake] == [row["order"] for row in rows]
    assert set(valid).isdisjoint(row["ref"] for row in fake)


def test_an_old_date_stays_only_where_its_field_explains_it():
    record = {"opened": "1998-05-04", "born": "1950-04-17", "value": "1961-07-14", "memo": "Checked w/ 02/03/1971."}
    text, fake = faked("4 May 1998?", record | {"from_account": "73918264"})
    assert (text, [key for key in record if fake[key] == record[key]]) == ("4 May 1998?", ["opened"])
    assert fake["from_account"] != "73918264"


def test_one_value_has_one_fake_however_it_is_spelt():
    record = {"dob": "1984-03-09", "sort_code": "20-45-77", "phone": "+44 7911 231548", "postcode": "LS6 2QT"}
    text, fake = faked("9th Mar 1984; 03/09/84; March 9, 1984; 20 45 77; 07911231548; ls62qt", record)
    *days, code, phone, postcode = text.split("; ")
    assert fake["dob"] != record["dob"]
    assert [each.means(*map(int, fake["dob"].split("-"))) for day in days for each in dates_in(day)] == [True] * 3
    assert code == fake["sort_code"].replace("-", " ")
    assert (phone[1:], postcode) == (fake["phone"][4:].replace(" ", ""), fake["postcode"].replace(" ", ""))
