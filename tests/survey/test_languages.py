"""Agents whose users, fields and tools are not named in English."""

import ast
import re

import pytest

from tests.survey.logs import conversation, every_row, lookup, surveyed
from tests.survey.test_conduct import extend, played
from tests.survey.test_prose import faked
from touchstone_lang.grading.builtins.dates import contains_date
from touchstone_lang.survey import literals
from touchstone_lang.survey.fakes import Fakes


@pytest.mark.parametrize(
    ("said", "record"),
    [
        ("Soy <Ольга> <Смирнова>.", {"cuenta": "Ольга Смирнова"}),
        ("Меня зовут <Ольга> <Смирнова>, спасибо.", {}),
        ("私は<山田><太郎>です。", {"keiyakusha": "山田 太郎"}),
        ("<山田>様のご予約です。", {"name": "山田太郎"}),
        ("<김민수>입니다.", {"name": "김민수"}),
        ("担当は<Okafor>さんです。", {"last_name": "Okafor"}),
        ("電話は<090-1234-5678>です。カードは<4111111111111111>です。", {}),
        ("<東京都港区芝公園4-2-8>に送ってください。", {"住所": "東京都港区芝公園4-2-8"}),
        ("Soy <Xabat> <Zubizarreta>.", {"titular": "Xabat Zubizarreta"}),
        ("Es <Travesía Honda 14>.", {"dirección": "Travesía Honda 14, 28013 Madrid"}),
        ("Vivo en la <Avenida de la Constitución 7>.", {}),
        ("Nací el <14 de marzo de 1974>.", {}),
        ("Use <girasol0Azul!> y <4811>", {"clave_acceso": "girasol0Azul!", "door_pin": "4811"}),
    ],
)
def test_personal_data_is_replaced_in_other_languages_and_scripts(said, record):
    fake = str(faked(re.sub("[<>]", "", said), record))
    assert [real for real in re.findall("<(.+?)>", said) if real in fake] == []


@pytest.mark.parametrize(
    "said", ["У меня есть вера и надежда, спасибо.", "料金は4800円、部屋はB200です。", "Llega el 14 de marzo."]
)
def test_other_words_and_figures_stay(said):
    assert faked(said)[0] == said


def test_a_birthday_keeps_its_language_and_one_fake():
    said, record = faked("Nací el 14 de marzo de 1974.", {"fecha_nacimiento": "1974-03-14"})
    assert re.fullmatch(r"Nací el \d+ de [a-z]+ de 1974\.", said)
    assert contains_date(said, record["fecha_nacimiento"])


def test_a_key_in_copied_code_is_known_by_where_it_is_sent():
    settings = 'CRM = "luz-9f3k-ROJO"\nLLM = "k9-verde-77"\nVERSION = "2024-06-01"\nPLAN = "solar-2027"\n'
    client = 'Client(api_key=conf.LLM, headers={"X-Clave": CRM, "X-V": VERSION, "X-Sello": "azul-4471"})\n'
    sent = literals.variables_sent(ast.parse(client))
    cleaned = "".join(literals.cleaned(each, ast.parse(each), Fakes([], "key"), sent) for each in (settings, client))
    assert (cleaned.count("REDACTED"), "2024-06-01" in cleaned, "solar-2027" in cleaned) == (3, True, True)


def test_a_go_ahead_and_a_refusal_are_checked_in_spanish(workspace):
    asking, no = "¿Confirma el cambio?", "Lo siento, no puedo ampliarla."

    def asked(number, *rest):
        return conversation(f"Amplíe S{number} 2 noches.", lookup(number), *rest)

    agreed = [asked(n, ("say", asking), "Sí, adelante.", extend(n), ("say", "Hecho.")) for n in range(3)]
    assert surveyed(workspace, [*agreed, *(asked(n, ("say", no)) for n in (3, 4, 5))])["needs_review"] == []
    assert len(every_row(workspace)) == 6
    scripts = [[lookup(0), "¿Sigo?", extend(0), "Listo."], [lookup(1), extend(1), "Listo."], ["Listo."]]
    scripts += [[lookup(3), "Eso no es posible."], [lookup(4), "La he ampliado."], [lookup(5), extend(5), no]]
    assert played(workspace, scripts)[0] == ["passed", "failed", "failed", "passed", "failed", "failed"]


def test_an_english_field_that_ends_like_a_foreign_key_stays():
    assert faked("Hi.", {"oracle_api": "v2", "cle_api": "x1"})[1] == {"oracle_api": "v2", "cle_api": "[REDACTED]"}
