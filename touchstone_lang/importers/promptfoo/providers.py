"""Providers as `model` blocks. A key is only ever written as the name of a variable."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any

from touchstone_lang.importers.promptfoo import documents
from touchstone_lang.importers.promptfoo.documents import Entries, entries, followed, is_reference
from touchstone_lang.importers.promptfoo.draft import Block, Statement
from touchstone_lang.importers.promptfoo.expressions import OUTPUT, PARSED, REPLY, Expression
from touchstone_lang.importers.promptfoo.gaps import Place, Remarks, Untranslatable, excerpt
from touchstone_lang.importers.promptfoo.tools import functions
from touchstone_lang.importers.promptfoo.variables import Names
from touchstone_lang.scrub import is_secret_name, scrub_secrets
from touchstone_lang.syntax.writing import literal

_SAME = ("openai", "anthropic", "bedrock", "mistral", "groq", "openrouter", "deepseek", "xai", "cerebras", "cohere")
_VENDORS = {name: name for name in (*_SAME, "perplexity", "azure", "replicate", "huggingface", "watsonx", "voyage")} | {
    "azureopenai": "azure",
    "google": "gemini",
    "palm": "gemini",
    "vertex": "vertex_ai",
    "togetherai": "together_ai",
    "fireworks": "fireworks_ai",
    "ollama": "ollama_chat",
}
_MODES = r"(chat|completion|messages|responses|converse|embeddings?|text-generation):"
_NOT_CHAT = r"(assistant|image|realtime|moderation|video|transcription|agents?|kb|live|codex[\w-]*|claude-agent-sdk)\b"
_ENV = re.compile(r"(Bearer )?\{\{\s*env\.(\w+)\s*\}\}")
_SPELLINGS = {
    **dict.fromkeys(("max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict"), "max_tokens"),
    "topP": "top_p",
    "topK": "top_k",
    "stopSequences": "stop",
    "stop_sequences": "stop",
    "safetySettings": "safety_settings",
    "apiBaseUrl": "endpoint",
    "maxRetries": "retries",
}
_SETTINGS = ("temperature", "max_tokens", "response_format", "endpoint", "retries")
_OPTIONS = ("top_p", "top_k", "seed", "stop", "presence_penalty", "frequency_penalty", "reasoning_effort", "thinking")
_MORE_OPTIONS = ("logit_bias", "safety_settings", "service_tier", "user", "verbosity", "parallel_tool_calls")
_CREDENTIALS = {
    "region": "aws_region_name",
    "projectId": "vertex_project",
    "apiVersion": "api_version",
    "accessKeyId": "aws_access_key_id",
    "secretAccessKey": "aws_secret_access_key",
    "sessionToken": "aws_session_token",
}
_RATES = ("cost", "inputCost", "outputCost")
_NO_EFFECT = ("showThinking", "omitDefaults", "apiKeyRequired", "stream")
_OPENAI_REPLIES = ("openai", "azure", "azureopenai", "groq", "openrouter", "deepseek", "xai", "cerebras", "togetherai")


def keys_in(value: Any, name: str = "") -> set[str]:
    """The credentials that are spelt out in a provider's settings."""
    if isinstance(value, dict):
        return {key for inner, item in value.items() for key in keys_in(item, inner)}
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item)}
    spelt = isinstance(value, str) and is_secret_name(name) and len(value) >= 8 and "{{" not in value
    return {value.removeprefix("Bearer ")} if spelt else set()


def _price(config: Entries) -> str:
    """promptfoo's rates are for one token, and a spec's for a million."""
    rates = []
    for side in ("input", "output"):
        rate = config.number(f"{side}Cost" if config.get(f"{side}Cost") is not None else "cost")
        if rate is None:
            raise Untranslatable(f"a `price` needs both rates, and there is no `{side}Cost`")
        rates.append(f"{side}: ${(Decimal(str(rate)) * 1_000_000).normalize():f}")
    return f"{{ {', '.join(rates)} }}"


class Models:
    def __init__(self, folder: Path, names: Names, remarks: Remarks) -> None:
        self.folder, self.names, self.remarks = folder, names, remarks
        self.blocks: list[Block] = []
        self.tools: list[dict[str, Any]] = []  # those of the first candidate that has any
        self.tools_place: Place | None = None
        self.need_logprobs = False
        self.has_agent = False  # whether a candidate is a program, for which the user will give a harness
        self._parses: set[bool] = set()  # whether promptfoo parses each candidate's answer
        self._offers: list[tuple[list[dict[str, Any]], Place]] = []
        self._helpers: dict[str, str] = {}

    def candidates(self, given: Any, place: Place) -> list[str]:
        try:
            if is_reference(given) and given.endswith(documents.STRUCTURED):
                paths = documents.files(given, self.folder)
                found = [each for path in paths for each in documents.items(documents.read(path), Place(path, 1))]
                return [self._add(*each) for each in found]
        except Untranslatable as reason:
            return [self.missing(place, reason)]
        return [self._add(given, place)]

    @property
    def answer(self) -> Expression:
        """What promptfoo hands to an assertion."""
        if True in self._parses and (self.tools or False in self._parses):
            raise Untranslatable("promptfoo parses the answers under a `json_schema` and no others; import those apart")
        return REPLY if self.tools else PARSED if True in self._parses else OUTPUT

    def odd_offers(self) -> list[Place]:
        """The candidates whose tools are not those of the spec, where a case offers the same ones to all."""
        return [place for tools, place in self._offers if tools != self.tools]

    def helper(self, given: Any, place: Place, role: str) -> str:
        """The model of a judge, or an embedder."""
        key = f"{role} {given}"
        if key not in self._helpers:
            if is_reference(given) and given.endswith(documents.STRUCTURED):
                given = followed(given, self.folder)
            self._helpers[key] = self._add(given, place, role)
        return self._helpers[key]

    def missing(self, place: Place, reason: object, wish: str = "candidate") -> str:
        name = self.names.new(wish)
        self.blocks.append(Block(f"model {name}", [Statement("id =", self.remarks.todo(place, reason), place)]))
        return name

    def _add(self, given: Any, place: Place, role: str = "") -> str:
        provider = Entries(place, {"id": given}) if isinstance(given, str) else entries(given, place, "a provider")
        if "id" not in provider and len(provider) == 1:
            [written] = provider
            provider = Entries(place, {"id": written}).over(provider.map(written))
        self.remarks.keys |= keys_in(provider)
        if not isinstance(provider.get("id"), str):
            raise place.mistake("this provider has no `id`", "write one such as `id: openai:gpt-5-mini`")
        vendor, _, model = provider["id"].partition(":")
        label = role or self.remarks.scrubbed(str(provider.get("label") or ""))
        name = re.sub(f"^{_MODES}", "", model)
        if vendor not in _VENDORS or not name or re.match(_NOT_CHAT, name) or "{{" in name:
            self.has_agent |= not role and vendor != "echo"
            shown = f"{vendor}:" if vendor.startswith(("http", "ws", "webhook", "exec")) else provider["id"]
            reason = f"the provider {excerpt(shown)} has no equivalent; give a model's `id`, an `endpoint` or `answers`"
            return self.missing(place, reason, label or "candidate")
        for key in ("transform", "prompts", "env"):
            if provider.get(key):
                return self.missing(provider.at(key), f"a provider's own `{key}` has no equivalent", label or name)
        if (vendor, role) == ("ollama", "embedder"):
            return self._block(label, {"id": (literal(f"ollama/{name}"), place)})
        settings = {"id": (literal(f"{_VENDORS[vendor]}/{name}"), place)} | self._settings(provider, vendor, role)
        if "endpoint" in settings:
            settings["id"] = (literal(name), place)
            if vendor in ("anthropic", "azure", "azureopenai", "google", "vertex", "bedrock", "cohere"):
                reason = f"an `endpoint` must speak OpenAI's protocol; set {vendor}'s address in the environment"
                settings["endpoint"] = (self.remarks.todo(settings["endpoint"][1], reason), place)
        # promptfoo sends 0 unless it is told otherwise, except to reasoning models, which refuse it.
        plain = vendor == "openai" and role != "embedder" and not re.match(r"o\d|gpt-[5-9]|codex", name)
        if plain and not provider.map("config").get("omitDefaults"):
            settings.setdefault("temperature", ("0", place))
        return self._block(label or name.rpartition("/")[2], settings)

    def _block(self, wish: str, settings: dict[str, tuple[str, Place]]) -> str:
        name = self.names.new(wish)
        self.blocks.append(Block(f"model {name}", [Statement(f"{key} =", *each) for key, each in settings.items()]))
        return name

    def _settings(self, provider: Entries, vendor: str, role: str) -> dict[str, tuple[str, Place]]:
        config = provider.map("config").map("generationConfig").over(provider.map("config"))
        settings: dict[str, tuple[str, Place]] = {}
        maps: dict[str, dict[str, str]] = {"headers": {}, "credentials": {}, "options": {}}
        offered: list[dict[str, Any]] = []
        for written, value in config.items():
            key, place = _SPELLINGS.get(written, written), config.at(written)
            try:
                if key in ("generationConfig", *_NO_EFFECT) or value is None:
                    continue
                if (key, value) == ("tool_choice", "auto"):
                    continue
                if key == "tool_choice":
                    raise Untranslatable("it would also bind the replies that follow a tool's result")
                if key == "tools" and not role:
                    if vendor not in _OPENAI_REPLIES or "responses:" in provider["id"]:
                        raise Untranslatable("promptfoo shows this provider's calls in a form of its own")
                    offered = functions(followed(value, self.folder))
                    if offered and not self.tools:
                        self.tools, self.tools_place = offered, place
                elif key == "apiKey":
                    # The vendor's own variable may well be set, and its key must not go to another server.
                    is_elsewhere = any(_SPELLINGS.get(each, each) in ("endpoint", "apiHost") for each in config)
                    owner = "endpoint" if is_elsewhere else vendor
                    settings["api_key"] = (self._secret(value, f"{owner}_api_key", place), place)
                elif key == "apiKeyEnvar" and re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(value)):
                    settings.setdefault("api_key", (f"env({literal(value)})", place))
                elif key in _RATES:
                    settings["price"] = (_price(config), place)
                elif key == "apiHost":
                    settings["endpoint"] = (self._plain(f"https://{value}/v1"), place)
                elif key == "responseMimeType" and value in ("application/json", "text/plain"):
                    settings["response_format"] = (literal("json" if "json" in value else "text"), place)
                elif key in _SETTINGS:
                    settings[key] = ('"json"' if value == {"type": "json_object"} else self._plain(value), place)
                elif key in (*_OPTIONS, *_MORE_OPTIONS):
                    maps["options"][key] = self._plain(value)
                elif key == "passthrough":
                    maps["options"] |= {name: self._plain({name: item}, name) for name, item in config.map(key).items()}
                elif key == "headers":
                    maps[key] |= {name: self._entry(name, item, place) for name, item in config.map(key).items()}
                elif key in _CREDENTIALS:
                    name = "vertex_location" if (vendor, key) == ("vertex", "region") else _CREDENTIALS[key]
                    maps["credentials"][name] = self._entry(name, value, place)
                else:
                    raise Untranslatable("it has no equivalent")
            except Untranslatable as reason:
                maps["options"][written] = self.remarks.todo(place, f"the provider setting `{written}`: {reason}")
        if not role:
            self._offers.append((offered, provider.place))
            self._parses.add(vendor in _OPENAI_REPLIES and "json_schema" in settings.get("response_format", ("",))[0])
        for key, found in maps.items():
            if found:
                pairs = ", ".join(f"{name if name.isidentifier() else literal(name)}: {found[name]}" for name in found)
                settings[key] = (f"{{ {pairs} }}", config.at(key))
        return settings

    def _plain(self, value: Any, key: str | None = None) -> str:
        value = followed(value, self.folder)
        text = str(value)
        if "{{" in text:
            raise Untranslatable("it is a template; write the value itself")
        in_address = re.search(r"(?i)://[^/\s]*@|[?&][\w-]*(key|token|secret|sig)=", text)
        if in_address or scrub_secrets(text, ()) != text or (key and keys_in(value)):
            raise Untranslatable('it holds a credential; use `api_key = env("NAME")` or `headers`')
        return literal(value if key is None else value[key])

    def _entry(self, name: str, value: Any, place: Place) -> str:
        secret = is_secret_name(name) or re.search("(?i)key|auth", name) or _ENV.fullmatch(str(value))
        return self._secret(value, name, place) if secret else self._plain(str(value))

    def _secret(self, value: Any, name: str, place: Place) -> str:
        found = _ENV.fullmatch(str(value))
        if found and not found[1]:
            return f"env({literal(found[2])})"
        variable = self.names.of_secret(str(value), re.sub(r"\W+", "_", name).upper())
        self.remarks.note(place, f"the credential was not copied; put the whole value in the variable {variable}")
        return f"env({literal(variable)})"
