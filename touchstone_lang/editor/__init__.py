"""The language server, and the formatting of files. Knows the language only through syntax and semantics."""
