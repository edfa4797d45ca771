"""From a syntax tree to a plan, or to diagnostics: imports, names, types, data and templates."""
