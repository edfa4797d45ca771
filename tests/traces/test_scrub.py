import json

import pytest

from touchstone_lang.scrub import REDACTED, is_secret_name, scrub_secrets, scrub_value

BODY = "aB3" * 12


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("use ", f"sk-proj-{BODY}", " now"),
        ("line\n", f"ghp_{BODY}", ""),
        ("id ", "AKIA" + "X7" * 8, ","),
        ("Authorization: Bearer ", BODY, "\n"),
        ("Authorization: Basic ", BODY + "==", ""),
        ("postgres://app:", "hunter-two", "@db.example/x"),
        ("export DB_PASSWORD=", "hunter2!x", "; ls"),
        ("DB_PASSWORD=", "supersecretvalue", "\nDEBUG=1"),
        ("x\nDB_PASSWORD=", "super_secret", ""),
        ("TOKEN=", "plainwords", ""),
        ("mysql --password=", "swordfish", " shop"),
        ("POSTGRES_PASSWORD: ", "swordfish", "\n"),
        ("password: ", "supersecretvalue", "\nuser: app"),
        ("password: ", "hunter2", ""),
        ("password = ", "hunter2hunter2", " "),
        ('{"token": "', "f3a9c1d27b", '"}'),
        ('{"access_token": "', "Washington", '"}'),
        ("token = ", BODY, ""),
        ("The next token: api_key=", "abc123456", ""),
        ("STRIPE_KEY=", BODY, ""),
        ('{"api_key": "', "correct-horse", '"}'),
        ("https://x.example/?access_token=", BODY, "&page=2"),
        ("", f"eyJ{BODY}.eyJ{BODY}.{BODY}", ""),
        ("a\n", f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----", "\nb"),
        ("cut short: ", f"-----BEGIN PRIVATE KEY-----\n{BODY}", ""),
    ],
)
def test_only_the_secret_is_replaced_in_plain_and_in_json_text(before, secret, after):
    scrubbed = before + REDACTED + after
    assert scrub_secrets(before + secret + after, ()) == scrubbed
    assert scrub_secrets(scrubbed, ()) == scrubbed
    assert json.loads(scrub_secrets(json.dumps(before + secret + after), ())) == scrubbed


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens = 100000000",
        "token = tokenizer2.encode(text)",
        'api_key = os.environ["OPENAI_API_KEY"]',
        'password: "${DB_PASSWORD}"',
        '{"next_page_token": "abc123def456"}',
        "eos_token='endoftext'",
        "the bearer of-bad-news-and-more",
        "task-management-for-the-busy-2024 and sk-learn-is-a-library-for-python",
        "http://localhost:8000/a@b",
        "commit 5b995a1f5b995a1f5b995a1f5b995a1f5b995a1f",
        "The secret: patience.",
        '{"token": "Washington", "tag": "LOC"}',
        '{"token": "COVID-19"}',
        'The next token: "elephant"',
        "x\ntoken = 'Zürich'",
        "self.token = next_token1",
        "token = self.tokenizer.additional_special_token",
        "password = form.password1",
        "self.password=password",
        "connect(password=secret, api_key=apikey)",
        "def f(password: Optional[str] = None, secret: string): pass",
        "OPENAI_API_KEY=your-key-here",
        "OPENAI_API_KEY: missing or invalid",
    ],
)
def test_ordinary_text_and_code_are_left_alone(text):
    assert scrub_secrets(text, ()) == text
    assert scrub_secrets(json.dumps(text, ensure_ascii=False), ()) == json.dumps(text, ensure_ascii=False)


def test_the_values_of_credential_variables_are_replaced_whatever_they_look_like(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "plain words here")
    monkeypatch.setenv("SHORT_TOKEN", "hello")
    assert scrub_secrets("hello, plain words here") == f"hello, {REDACTED}"


def test_secrets_are_found_after_text_whose_length_changes():
    text = f"İİİ sk-{BODY} ghp_{BODY} İ password=abc12345 "
    assert scrub_secrets(text * 2, ()) == f"İİİ {REDACTED} {REDACTED} İ password={REDACTED} " * 2


def test_json_values_are_scrubbed_by_key_and_by_content():
    value = {"password": "x", "max_tokens": 5, "notes": [f"sk-{BODY}"], "key": "Enter"}
    assert scrub_value(value, ()) == {"password": REDACTED, "max_tokens": 5, "notes": [REDACTED], "key": "Enter"}


def test_a_token_in_a_json_value_is_replaced_only_if_it_looks_like_a_credential():
    value = [{"token": "Washington"}, {"token": "f3a9c1d27b"}, {"auth_token": "Washington"}]
    assert scrub_value(value, ()) == [value[0], {"token": REDACTED}, {"auth_token": REDACTED}]


def test_names_of_credentials():
    assert all(map(is_secret_name, ["x-api-key", "Authorization", "LOCAL_KEY", "clientSecret", "HF_TOKEN"]))
    assert not any(map(is_secret_name, ["max_tokens", "key", "page_token", "PUBLIC_KEY", "keystrokes"]))
