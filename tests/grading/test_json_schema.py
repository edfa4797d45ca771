import random

import jsonschema
import pytest

from touchstone_lang.grading.builtins.schemas import conforms
from touchstone_lang.grading.faults import Lack
from touchstone_lang.grading.json_schema.check import TYPES, check

KEYS = ["a", "b", "ab"]


def some_value(draw, depth=2):
    kind = draw.randrange(4 if depth else 2)
    if kind == 2:
        return [some_value(draw, depth - 1) for _ in range(draw.randrange(4))]
    if kind == 3:
        return {key: some_value(draw, depth - 1) for key in draw.sample(KEYS, draw.randrange(4))}
    return draw.choice([None, True, False, 0, 1, 1.0, 2, 2.5, -3, "", *KEYS])


def some_schema(draw, draft7, depth=2):
    if depth < 0 or draw.random() < 0.1:
        return draw.choice([True, False, {"type": draw.choice(TYPES)}])

    def one():
        return some_schema(draw, draft7, depth - 1)

    def several():
        return [one() for _ in range(draw.randint(1, 3))]

    def keys():
        return draw.sample(KEYS, draw.randint(1, 2))

    sizes = [bound + what for bound in ("min", "max") for what in ("Length", "Items", "Properties")]
    makers = {
        "type": lambda: draw.sample(TYPES, 3),
        "const": lambda: some_value(draw, 1),
        "enum": lambda: [some_value(draw, 1) for _ in range(4)],
        "multipleOf": lambda: draw.choice([2, 0.5]),
        "pattern": lambda: draw.choice(["^a", "b$"]),
        "uniqueItems": lambda: draw.random() < 0.8,
        "required": keys,
        "properties": lambda: {key: one() for key in keys()},
        "patternProperties": lambda: {"^a": one()},
        **dict.fromkeys(
            [*sizes, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], lambda: draw.randrange(3)
        ),
        **dict.fromkeys(
            ["additionalProperties", "propertyNames", "contains", "not", "if", "then", "else", "items"], one
        ),
        **dict.fromkeys(["allOf", "anyOf", "oneOf"], several),
    }
    if draft7:
        makers |= {"items": several, "additionalItems": one, "dependencies": lambda: {"a": keys(), "b": one()}}
    else:
        makers |= {
            "prefixItems": several,
            "dependentRequired": lambda: {"a": keys()},
            "dependentSchemas": lambda: {"b": one()},
            "additionalProperties": lambda: {"$ref": "#"} if draw.random() < 0.5 else one(),
            **dict.fromkeys(["minContains", "maxContains"], lambda: draw.randrange(3)),
        }
    return {keyword: makers[keyword]() for keyword in draw.sample(list(makers), draw.randint(1, 5))}


@pytest.mark.parametrize("reference", [jsonschema.Draft202012Validator, jsonschema.Draft7Validator])
def test_verdicts_agree_with_the_jsonschema_package(reference):
    draw = random.Random(3)
    verdicts = []
    for _ in range(1000):
        schema = some_schema(draw, reference is jsonschema.Draft7Validator)
        check(schema)
        validator = reference(schema)
        for _ in range(10):
            value = some_value(draw)
            verdicts.append(validator.is_valid(value))
            assert conforms(value, schema) == verdicts[-1], (value, schema)
    assert 0.25 < sum(verdicts) / len(verdicts) < 0.75


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"requried": ["a"]}, "did you mean `required`"),
        ({"properties": {"a": {"type": "strng"}}}, "did you mean `string`? (at properties/a)"),
        ({"age": {"type": "number"}}, "go under `properties`"),
        ({"properties": {"a": "string"}}, "a schema is a map"),
        ({"required": True}, "a list of keys"),
        ({"format": "emial"}, "did you mean `email`"),
        ({"pattern": "("}, "not a valid regular expression"),
        ({"unevaluatedProperties": False}, "not supported"),
        ({"nullable": True}, "list the types"),
        ({"$ref": "other.json"}, "within the schema"),
        ({"$ref": "#/$defs/a"}, "is not in the schema"),
        ({"anyOf": [{"$ref": "#"}]}, "leads back to itself"),
    ],
)
def test_a_schema_that_would_check_less_than_it_says_is_refused(schema, words):
    with pytest.raises(Lack) as caught:
        check(schema)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2024-02-29", "20240229"),
        ("date-time", "2024-02-29T10:00:00.5+01:00", "2024-02-29T10:00:00"),
        ("duration", "P1DT2H", "P1DT"),
        ("email", "a.b@example.com", "a..b@example.com"),
        ("hostname", "a.example.com", "-a.example.com"),
        ("ipv4", "192.0.2.1", "192.0.2.256"),
        ("ipv6", "2001:db8::1", "192.0.2.1"),
        ("uri", "urn:isbn:1", "/relative"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123e4567"),
    ],
)
def test_formats_are_enforced(name, good, bad):
    assert conforms(good, {"format": name})
    assert not conforms(bad, {"format": name})


def test_recursive_alternatives_finish_on_a_deep_value():
    branch = {"type": "array", "items": {"$ref": "#"}}
    value = "leaf"
    for _ in range(60):
        value = [value]
    assert not conforms(value, {"anyOf": [branch, dict(branch)]})
