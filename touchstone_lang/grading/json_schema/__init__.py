"""A JSON Schema validator, since a verifier has only the standard library.

It follows draft 2020-12 and also reads the draft 7 spellings. `check` refuses whatever `validate` would ignore.
"""
