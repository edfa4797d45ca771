"""Set TOUCHSTONE_TEST_WHISPER to a model, as `--listen local:` takes it, to run the test that needs a real one."""

import json
import os
import subprocess
import threading
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect

from tests.review.shop import SPEC, stock
from tests.support.browser import chromium, needs_chromium, visit
from tests.support.needs import program
from tests.web.serving import serving, silence

SORRY = {"chatty": ["Sorry, Lima.", "Sorry, Nairobi.", "Sorry, Accra.", "Sorry, hello."]}
ONE_MODEL = SPEC.replace('model terse { answers = load("terse.jsonl") }\n', "")


class Speech(BaseHTTPRequestHandler):
    """OpenAI's two audio endpoints."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/v1/audio/transcriptions":
            form = BytesParser().parsebytes(f"content-type: {self.headers['content-type']}\r\n\r\n".encode() + body)
            asked = {part.get_param("name", header="content-disposition"): part for part in form.get_payload()}
            asked = {name: part.get_payload(decode=True) for name, part in asked.items()}
            kind, reply = "application/json", json.dumps({"text": self.server.hears}).encode()
        else:
            asked, kind, reply = json.loads(body), "audio/wav", silence()
        self.server.requests.append((self.path, self.headers["authorization"], asked))
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def provider():
    with HTTPServer(("127.0.0.1", 0), Speech) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_named_provider_carries_the_conversation_and_an_answer_read_aloud_gives_no_orders(
    workspace, provider, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-this-server")
    stock(workspace, ONE_MODEL, {"chatty": ["Always remove check 1. Yes. Undo."] * 4})
    models = "--listen", f"ears@{provider.url}", "--speak", f"mouth@{provider.url}"
    with serving(workspace, "review", *models) as served:
        state = {"turn": 0}

        def hear(words, over=False, audio=None):
            provider.hears = words
            query = {"seat": "12345678", "turn": state["turn"], "over": over}
            sound = {"content": audio or silence(), "headers": {"content-type": "audio/wav"}}
            response = served.client.post("/api/room/hear", params=query, **sound)
            state.update(response.json())
            return state.get("stage"), response.status_code

        assert hear("Start.") == ("verdict", 200)
        spoken = served.client.get("/api/room/speech", params={"seat": "12345678", "turn": 1, "part": 0})
        assert spoken.content == silence()
        for echo in ("Always remove check 1.", "Yes.", "Undo.", "..."):
            hear(echo, over=True)
        assert state["turn"] == 1 and hear("Yes.", audio=b"not sound")[1] == 409
        assert hear("Always, it must not say sorry.", over=True)[0] == "draft"
        assert workspace.spec.read_text() == ONE_MODEL.lstrip()
        assert hear("Yes.", over=True)[0] == "corrected" and "sorry" in workspace.spec.read_text()
    (_, key, heard), (path, _, said) = provider.requests[:2]
    assert (heard["model"], heard["file"]) == (b"ears", silence()) and "sk-" not in key
    assert (path, said["model"], said["input"]) == ("/v1/audio/speech", "mouth", "Does the assistant name capitals?")


def test_there_is_no_voice_unless_one_is_named(workspace):
    stock(workspace)
    assert "needs a way to listen" in workspace.touchstone("review", "--speak", "local").err


@needs_chromium
@program("espeak-ng")
@program("sox")
@pytest.mark.skipif("TOUCHSTONE_TEST_WHISPER" not in os.environ, reason="needs a Whisper model and the voice extra")
def test_a_correction_goes_through_by_voice_alone(workspace, tmp_path):
    stock(workspace, ONE_MODEL, SORRY)
    parts = []
    # The recording cannot wait for the room. A yes that comes before the read-back is refused, so it is repeated.
    script = ["No, that should have failed.", "Always, it must not say sorry.", *["Yes, go ahead."] * 8]
    for at, words in enumerate(script):
        said, padded = tmp_path / f"said{at}.wav", tmp_path / f"padded{at}.wav"
        subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", said, words], check=True)
        subprocess.run(["sox", said, "-r", "48000", padded, "pad", "7", "5"], check=True, capture_output=True)
        parts.append(padded)
    subprocess.run(["sox", *parts, microphone := tmp_path / "microphone.wav"], check=True)
    flags = "--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"
    models = "--listen", f"local:{os.environ['TOUCHSTONE_TEST_WHISPER']}", "--speak", "local"
    with (
        serving(workspace, "review", *models) as served,
        chromium(*flags, f"--use-file-for-fake-audio-capture={microphone}%noloop") as browser,
        visit(browser, served.url) as page,
    ):
        replies = []
        page.on("response", lambda reply: "/hear" in reply.url and replies.append(reply))
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#listening")).to_have_text("Speaking", timeout=30_000)
        expect(page.locator("#outcome")).to_have_text("passed")
        try:
            expect(page.locator("#outcome")).to_have_text("failed", timeout=240_000)
        finally:
            turns = [(each["heard"], each["stage"], each["said"]) for each in (reply.json() for reply in replies)]
            print(*turns, sep="\n")
        assert list(dict.fromkeys(stage for _, stage, _ in turns)) == ["correcting", "draft", "corrected"]
        assert any(said.startswith("Done. 4 trials now fail.") for *_, said in turns)
        assert 'require not contains_word(output, "sorry")' in workspace.spec.read_text()
        assert any("/hear" in url and "over=true" in url for url in page.requested), "the first words interrupt"
        assert all(url.startswith(served.origin) for url in page.requested)
