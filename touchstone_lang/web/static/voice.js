// Listens for utterances and plays replies. Sound goes to this app's own server and nowhere else.

const RATE = 16000;
// In frames of 32 ms.
const BEFORE = 12; // kept from before speech is noticed
const TO_BEGIN = 4;
const TO_END = 28;
const LONGEST = 1800;
const ECHO_MS = 250; // how long the room's own voice may linger

function wav(frames) {
  const samples = Int16Array.from(frames.flatMap((frame) => [...frame]), (sample) => Math.max(-1, Math.min(1, sample)) * 32767);
  const word = (text) => new Uint32Array(new TextEncoder().encode(text).buffer)[0];
  const [riff, wave, format, data] = ["RIFF", "WAVE", "fmt ", "data"].map(word);
  const monoPcm = 0x10001;
  const twoBytesOf16Bits = 0x100002;
  const header = [riff, 36 + samples.byteLength, wave, format, 16, monoPcm, RATE, RATE * 2, twoBytesOf16Bits, data, samples.byteLength];
  return new Blob([Uint32Array.from(header), samples], { type: "audio/wav" });
}

// `began()` is called as speech starts, and what it returns is handed to `heard(audio, over, that)` as it ends.
export async function openVoice({ began, heard, changed }) {
  const context = new AudioContext();
  const stream = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true, noiseSuppression: true, channelCount: 1 } });
  await context.audioWorklet.addModule("/static/microphone.js");
  const node = new AudioWorkletNode(context, "frames", { numberOfOutputs: 0, processorOptions: { rate: RATE } });
  context.createMediaStreamSource(stream).connect(node);

  let [frames, loud, quiet, noise] = [[], 0, 0, 0.002];
  let utterance = null;
  let playing = null;
  let spokeUntil = -Infinity;
  let muted = false;
  const report = () => changed(muted ? "muted" : utterance ? "hearing" : playing ? "speaking" : "listening");

  function hush() {
    if (playing) spokeUntil = performance.now();
    playing?.abort();
    playing = null;
    report();
  }

  node.port.onmessage = ({ data: frame }) => {
    if (muted) return;
    const level = Math.hypot(...frame) / Math.sqrt(frame.length);
    // It takes a louder voice to interrupt, since some of the room's own gets past echo cancellation.
    const isSpeech = level > Math.max(playing ? 0.03 : 0.012, noise * 3);
    noise += (level - noise) * (level < noise ? 0.2 : 0.002);
    frames.push(frame);
    [loud, quiet] = isSpeech ? [loud + 1, 0] : [Math.max(loud - 1, 0), quiet + 1];
    if (!utterance) {
      frames = frames.slice(-BEFORE);
      if (loud < TO_BEGIN) return;
      const sinceSpeech = performance.now() - BEFORE * 32 - spokeUntil;
      utterance = { over: Boolean(playing) || sinceSpeech < ECHO_MS, about: began() };
      hush();
    } else if (quiet >= TO_END || frames.length >= LONGEST) {
      const [{ over, about }, audio] = [utterance, wav(frames)];
      [utterance, frames, loud] = [null, [], 0];
      report();
      heard(audio, over, about);
    }
  };

  function play(buffer, signal) {
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    signal.addEventListener("abort", () => source.stop());
    source.start();
    return new Promise((resolve) => (source.onended = resolve));
  }

  // Only a voice that is installed here will do: the others send the text to the browser's maker.
  function sayHere(text, signal) {
    const voice = speechSynthesis.getVoices().find((each) => each.localService && each.lang.startsWith("en"));
    if (!voice) return null;
    const spoken = Object.assign(new SpeechSynthesisUtterance(text), { voice });
    signal.addEventListener("abort", () => speechSynthesis.cancel());
    speechSynthesis.speak(spoken);
    return new Promise((resolve) => (spoken.onend = spoken.onerror = resolve));
  }

  // `sound(part, signal)` fetches a sentence's audio; without it the machine's own voice speaks.
  // Resolves to false if the reviewer was talking, so that nothing was said.
  async function speak(sentences, sound) {
    hush();
    if (utterance) return false;
    if (muted || !sentences.length) return true;
    const { signal } = (playing = new AbortController());
    report();
    const fetched = (part) => {
      const audio = sound && part < sentences.length ? sound(part, signal) : Promise.resolve(null);
      audio.catch(() => {}); // it is awaited later, unless the reviewer has interrupted
      return audio;
    };
    try {
      let coming = fetched(0);
      for (const [part, text] of sentences.entries()) {
        const audio = await coming;
        coming = fetched(part + 1);
        const buffer = audio?.byteLength && (await context.decodeAudioData(audio));
        signal.throwIfAborted();
        await (sound ? buffer && play(buffer, signal) : sayHere(text, signal));
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      if (!signal.aborted) hush();
    }
    return true;
  }

  function toggle() {
    muted = !muted;
    for (const track of stream.getTracks()) track.enabled = !muted;
    [utterance, frames, loud] = [null, [], 0];
    hush();
  }

  report();
  return { speak, hush, toggle };
}
