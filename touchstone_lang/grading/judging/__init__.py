"""Putting a question to a judge and reading its verdict. It calls nothing: the interpreter and the verifier do."""
