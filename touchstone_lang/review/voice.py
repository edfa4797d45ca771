"""Speech to text and back. Audio goes only to what the user named: a model on this machine, or a provider."""

import io
import re
import threading
import wave
from difflib import SequenceMatcher
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Protocol

from touchstone_lang.errors import UserError
from touchstone_lang.models.providers import problem_with_address
from touchstone_lang.scrub import scrub_secrets

PRESETS = {"local": ("local", "local"), "openai": ("openai/gpt-4o-mini-transcribe", "openai/gpt-4o-mini-tts")}
RATE = 16_000
LONGEST = 60  # seconds of one utterance
_WHISPER = "base.en"
_PIPER = "en_US-ljspeech-medium"
_PATIENCE = 60
# Whisper leans toward the words of its prompt. "Yes" is not among them, so that a cough cannot become one.
_VOCABULARY = "I agree. That should have failed. It must mention. Remove check 2. Always. Next. Undo."


class Listener(Protocol):
    def hear(self, audio: bytes) -> str:
        """`audio` is a WAV file that has passed `check_audio`."""


class Speaker(Protocol):
    def speak(self, text: str) -> bytes:
        """A sound file that a browser can play."""


class Voice(NamedTuple):
    listener: Listener
    speaker: Speaker | None  # with none, the page uses a voice that is installed on its own machine


def open_voice(preset: str | None, listen: str | None, speak: str | None, voice_name: str = "alloy") -> Voice | None:
    """A model is `local`, `local:NAME_OR_PATH`, a LiteLLM id or `ID@URL`."""
    usual = PRESETS.get(preset or "", (None, None))
    listen, speak = listen or usual[0], speak or usual[1]
    if listen is None:
        if speak:
            raise UserError("--speak needs a way to listen too", "add --listen or --voice")
        return None
    listener = Whisper(_local_name(listen) or _WHISPER) if _is_local(listen) else Provider(listen)
    if speak is None:
        return Voice(listener, None)
    return Voice(listener, Piper(_local_name(speak) or _PIPER) if _is_local(speak) else Provider(speak, voice_name))


def _is_local(model: str) -> bool:
    return model.partition(":")[0] == "local"


def _local_name(model: str) -> str:
    return model.partition(":")[2]


def _extra(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError:
        hint = "in Touchstone's clone, run `uv tool install '.[voice]'` or `pip install '.[voice]'`"
        raise UserError("local speech models are not installed", hint) from None


class Whisper:
    def __init__(self, model: str) -> None:
        _extra("onnxruntime").disable_telemetry_events()
        whisper = _extra("faster_whisper")
        self._lock = threading.Lock()
        try:
            self._model = whisper.WhisperModel(model, device="cpu", compute_type="int8")
        except Exception as error:
            hint = "give a size such as local:base.en, which is downloaded once, or a CTranslate2 model's folder"
            raise UserError(f"cannot load the Whisper model `{model}`: {_brief(error)}", hint) from None

    def hear(self, audio: bytes) -> str:
        with wave.open(io.BytesIO(audio)) as file:
            frames = file.readframes(file.getnframes())
        samples = _extra("numpy").frombuffer(frames, "int16", len(frames) // 2).astype("float32") / 32768
        with self._lock:
            segments, _ = self._model.transcribe(
                samples, "en", initial_prompt=_VOCABULARY, temperature=0, vad_filter=True, max_new_tokens=160
            )
            return "".join(segment.text for segment in segments).strip()


class Piper:
    def __init__(self, voice: str) -> None:
        _extra("onnxruntime").disable_telemetry_events()
        piper, hub = _extra("piper"), _extra("huggingface_hub")
        self._lock = threading.Lock()
        try:
            if Path(voice).is_file():
                paths = [voice, f"{voice}.json"]
            else:
                locale, name, quality = voice.split("-")
                file = f"{locale.partition('_')[0]}/{locale}/{name}/{quality}/{voice}.onnx"
                paths = [hub.hf_hub_download("rhasspy/piper-voices", each) for each in (file, f"{file}.json")]
            self._voice = piper.PiperVoice.load(paths[0], paths[1])
        except Exception as error:
            hint = f"give a name such as local:{_PIPER}, which is downloaded once, or an .onnx file"
            raise UserError(f"cannot load the Piper voice `{voice}`: {_brief(error)}", hint) from None

    def speak(self, text: str) -> bytes:
        out = io.BytesIO()
        with self._lock, wave.open(out, "wb") as file:
            self._voice.synthesize_wav(text, file)
        return out.getvalue()


class Provider:
    def __init__(self, model: str, voice_name: str = "") -> None:
        import touchstone_lang.models.through_litellm  # noqa: F401  (it keeps LiteLLM from fetching its lists)

        id_, at, rest = model.partition("@http")
        self._name, self._voice_name = id_, voice_name
        self._settings: dict[str, Any] = {"model": id_, "timeout": _PATIENCE, "max_retries": 1}
        if at:
            if problem := problem_with_address(f"http{rest}"):
                raise UserError(f"{id_}: {problem[0]}", "write it as `NAME@http://127.0.0.1:8000/v1`")
            # A server of the user's own is never sent a provider's key.
            self._settings |= {"model": f"openai/{id_}", "api_base": f"http{rest}", "api_key": "none"}
        elif "/" not in id_:
            raise UserError(f"`{id_}` names no provider", f"write `local`, `openai/{id_}` or `{id_}@URL`")
        else:
            from litellm.utils import validate_environment

            if missing := validate_environment(id_)["missing_keys"]:
                raise UserError(f"{id_} needs {' and '.join(missing)}", "set it, or put it in .env beside the spec")

    def hear(self, audio: bytes) -> str:
        import litellm

        try:
            return str(litellm.transcription(file=("speech.wav", audio, "audio/wav"), **self._settings).text or "")
        except Exception as error:
            raise UserError(f"{self._name} could not transcribe that: {_brief(error)}") from None

    def speak(self, text: str) -> bytes:
        import litellm

        try:
            return bytes(litellm.speech(input=text, voice=self._voice_name, **self._settings).content)
        except Exception as error:
            raise UserError(f"{self._name} could not speak: {_brief(error)}") from None


def _brief(error: Exception) -> str:
    return scrub_secrets(str(error)).strip().partition("\n")[0][:300]


def check_audio(audio: bytes) -> None:
    try:
        with wave.open(io.BytesIO(audio)) as file:
            fits = file.getparams()[:3] == (1, 2, RATE) and 0 < file.getnframes() <= RATE * LONGEST
    except (wave.Error, EOFError, RuntimeError):
        fits = False
    if not fits:
        raise UserError(f"speech is sent as up to {LONGEST} s of mono 16-bit WAV at {RATE:,} Hz")


def sentences(speech: str) -> list[str]:
    """Each is made into sound on its own, so that the first plays while the next is being made."""
    spoken = re.sub(r"[“”]", "", speech).replace("_", " ")
    return [part for part in re.split(r"(?<=[.?!])\s+", spoken) if re.search(r"\w", part)]


def is_echo(heard: str, speech: str) -> bool:
    """Whether words that arrived while the room was talking are its own voice coming back."""
    words, said = (re.findall(r"[^\W_]+", text.casefold()) for text in (heard, speech))
    blocks = SequenceMatcher(None, words, said, autojunk=False).get_matching_blocks()
    shared = sum(block.size for block in blocks if block.size >= min(2, len(words)))
    return shared >= 0.8 * len(words)
