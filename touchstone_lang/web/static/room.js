// The review room. The server holds the conversation; this page shows its state and sends the reviewer's answers.

import { mountFix } from "./fix.js";
import { action, changesView, draftView, figuresView, openingView, trialView } from "./views.js";
import { openVoice } from "./voice.js";

const { el } = Touchstone;
const $ = (id) => document.getElementById(id);
const LISTENING = { listening: "Listening", hearing: "Hearing you", speaking: "Speaking", muted: "Muted", off: "Use voice" };
const KEYS = { y: "yes", n: "no", s: "next", ArrowRight: "next", b: "back", ArrowLeft: "back", u: "offer_undo", a: "always" };

const seat = (sessionStorage.seat ??= crypto.randomUUID());
const drawn = new Map();
let state = null;
let voice = null;
let waiting = 0;
let sent = 0;
let hearing = Promise.resolve();
let unspoken = null; // the turn whose reply came while the reviewer was talking

const url = (path, query = {}) => `/api/room${path}?${new URLSearchParams({ seat, ...query })}`;

async function checked(request) {
  const response = await request;
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(typeof detail === "string" ? detail : "That could not be done."), { status: response.status });
}

function complain(error) {
  const gone = !error.status || error.status === 401;
  $("offline").hidden = !gone;
  if (!gone) note(error.message);
}

function note(words) {
  $("problem").textContent = words ?? "";
}

async function post(address, type, body) {
  sent += 1;
  $("room").setAttribute("aria-busy", ++waiting > 0);
  try {
    show(await (await checked(fetch(address, { method: "POST", headers: { "content-type": type }, body }))).json());
  } catch (error) {
    complain(error);
  } finally {
    $("room").setAttribute("aria-busy", --waiting > 0);
  }
}

function answer(given) {
  if (waiting) return;
  voice?.hush();
  return post(url(""), "application/json", JSON.stringify({ turn: state.turn, name: $("name").value, ...given }));
}

const send = (command) => answer({ commands: [command] });

// A part is drawn again only when what it shows has changed, so that a colleague's turn does not move the focus.
function draw(id, shown, view) {
  const stamp = JSON.stringify(shown);
  if (drawn.get(id) === stamp) return;
  drawn.set(id, stamp);
  $(id).replaceChildren(...el("div", shown ? [view()].flat(3) : null).childNodes);
}

function answersView({ stage, trial, draft }) {
  const ask = (spec, words, key, verb) => action(`.action${spec}`, words, key, () => send({ verb }));
  const minor = (words, key, verb) => action(".link", words, key, () => send({ verb }));
  const other = trial?.outcome === "passed" ? "failed" : "passed";
  const rows = {
    verdict: () => [
      [ask(".primary", "Yes, I agree", "Y", "agree"), ask("", `No, it should have ${other}`, "N", "disagree")],
      [minor("Back", "B", "back"), minor("Skip", "S", "next")],
    ],
    correcting: () => trial.wanted !== trial.outcome && [[minor("I agree with the grade after all", null, "agree")]],
    draft: () => [
      [ask(".primary", "Make this change", "Y", "apply"), ask("", "Cancel", "N", "cancel")],
      [draft.always ? draft.narrows && ask("", "Try it for this case only", null, "only_here") : ask("", `Try it for ${draft.wider}`, "A", "always")],
    ],
    scope: () => [[ask(".primary", "Draft it for them all", "Y", "always"), ask("", "Cancel", "N", "cancel")]],
    cost: () => [[ask(".primary", "Ask the judge", "Y", "apply"), ask("", "Cancel", "N", "cancel")]],
    corrected: () => [[ask(".primary", "Next trial", "Y", "next"), ask("", "Undo", "U", "undo")]],
  };
  const gone = () => [[ask(".primary", "Next trial", "S", "next"), stage === "corrected" && ask("", "Undo", "U", "undo")]];
  if (stage === "undoing") return el("div.row", ask(".primary", "Undo it", "Y", "yes"), ask("", "Keep it", "N", "no"));
  return ((trial ? rows[stage] : gone)?.() || []).map((row) => el("div.row", row));
}

function show(next) {
  const isFirst = state === null;
  const isNew = !isFirst && next.turn !== state.turn;
  const moved = isNew && (next.trial?.case !== state.trial?.case || next.stage === "verdict");
  const disagreed = isNew && state.stage === "verdict" && next.stage === "correcting";
  const { stage, trial, draft, room } = (state = next);
  const atDesk = stage !== "lobby" && stage !== "done";
  document.body.dataset.stage = stage;
  $("offline").hidden = true;
  const unrun = room.unrun ? `Trials that no longer fit the spec, and need a new run: ${room.unrun.toLocaleString("en-US")}.` : "";
  $("standing").textContent = [room.coverage, room.problem ?? unrun, room.unrecorded].filter(Boolean).join(" ");
  if (isNew || isFirst) note("");
  $("lobby").hidden = atDesk;
  $("desk").hidden = !atDesk;
  $("focus").hidden = !atDesk;
  $("start").textContent = stage === "done" ? "Look for more" : "Start";
  $("back").hidden = stage !== "done";
  $("promise").textContent =
    stage === "done"
      ? next.said
      : `You will see one answer at a time with its grade, and say whether you agree. No check changes unless you confirm it, and every change can be undone.${next.voice ? " After Start, you can simply talk." : ""}`;
  $("heard").textContent = next.heard && `You: ${next.heard}`;
  $("said").textContent = next.said;
  $("said").classList.toggle("trouble", next.trouble);
  $("type").elements.words.placeholder = next.assistant ? "Or say it in your own words" : "Or type, as in “it must mention Paris”";
  $("microphone").hidden = !next.voice;
  $("fix").hidden = stage !== "correcting" || !trial;
  if (trial) prepareFix(trial);
  draw("opening", next.opening && [next.opening, stage], () => openingView(next.opening, stage === "done"));
  draw("figures", (atDesk || room.trust.overall.reviewed) && [room.trust, room.judges, next.present], () => figuresView(room, next.present));
  draw("trial", trial ?? stage, () => (trial ? trialView(trial, send) : el("p.muted", "This trial has changed since you saw it, or needs a new run.")));
  draw("draft", draft, () => draftView(draft));
  draw("answers", [stage, trial?.outcome, trial?.wanted, draft?.wider, draft?.always, draft?.narrows], () => answersView(next));
  draw("changes", room.changes, () => changesView(room.changes, send));
  const focus = $("focus").querySelector("select");
  if (document.activeElement !== focus) {
    const options = room.waiting.map(({ reason, title, count }) => el("option", { value: reason }, `${title} (${count.toLocaleString("en-US")})`));
    focus.replaceChildren(el("option", { value: "" }, "A mix of everything"), ...options);
    focus.value = next.only ?? "";
  }
  if (!isNew) return;
  if (disagreed) $("type").elements.words.focus({ preventScroll: true });
  if (moved) scrollTo(0, 0);
  else if (atDesk) $("talk").scrollIntoView({ block: "nearest" });
  speak();
}

function speak() {
  const { turn } = state;
  const sound = async (part, signal) => (await checked(fetch(url("/speech", { turn, part }), { signal }))).arrayBuffer();
  voice?.speak(state.voice.sentences, state.voice.speaks && sound).then(
    (spoke) => spoke || (unspoken = turn),
    (error) => note(`I could not speak: ${error.message}`),
  );
}

// Utterances are sent one at a time, so that a short one cannot overtake the one before it.
function heard(audio, over, turn) {
  hearing = hearing.then(async () => {
    await post(url("/hear", { turn, over }), "audio/wav", audio);
    const isOwed = unspoken === state.turn;
    unspoken = null;
    if (isOwed) speak();
  });
}

function listening(mode) {
  $("microphone").dataset.mode = mode;
  $("listening").textContent = LISTENING[mode];
}

async function listen() {
  try {
    voice ??= await openVoice({
      began: () => state.turn,
      heard,
      changed: listening,
    });
    return null;
  } catch (error) {
    return `I cannot use the microphone (${error.message}). The buttons and typing still work.`;
  }
}

async function toggleVoice() {
  if (voice) voice.toggle();
  else if (state.voice) note(await listen());
}

async function follow() {
  const before = sent;
  try {
    if (!waiting && !(document.hidden && state)) {
      const next = await (await checked(fetch(url("")))).json();
      if (before === sent) show(next);
    }
  } catch (error) {
    complain(error);
  }
  setTimeout(follow, 1500);
}

const prepareFix = mountFix($("fix"), (correction) => {
  document.activeElement.blur();
  send({ verb: "correct", correction });
});
$("name").value = localStorage.reviewer ?? "";
$("name").addEventListener("change", () => (localStorage.reviewer = $("name").value));
$("name").addEventListener("keydown", (event) => event.key === "Enter" && $("start").click());
$("start").addEventListener("click", async () => {
  const trouble = state.voice && (await listen());
  await send({ verb: state.stage === "done" ? "next" : "start" });
  if (trouble) note(trouble);
});
$("back").addEventListener("click", () => send({ verb: "back" }));
$("leave").addEventListener("click", () => send({ verb: "next" }));
$("microphone").addEventListener("click", toggleVoice);
$("focus").addEventListener("change", ({ target }) => {
  target.blur();
  send({ verb: "focus", reason: target.value || null });
});
$("type").addEventListener("submit", (event) => {
  event.preventDefault();
  const { words } = event.target.elements;
  if (waiting || !words.value.trim()) return;
  answer({ words: words.value });
  words.value = "";
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    voice?.hush();
    return document.activeElement.blur();
  }
  const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (typing || event.repeat || event.altKey || event.ctrlKey || event.metaKey || !state) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if ($("desk").hidden) {
    if (key === "Enter" && !event.target.matches("a, button, summary")) $("start").click();
    else if (KEYS[key] === "back" && state.stage === "done") send({ verb: "back" });
    else return;
  } else if (key === "/") $("type").elements.words.focus();
  else if (key === "?") $("help").open = !$("help").open;
  else if (key === "m") toggleVoice();
  else if (KEYS[key]) send({ verb: KEYS[key] });
  // A letter that is no shortcut starts a sentence, whose other letters must not be taken for shortcuts.
  else if (/^\p{L}$/u.test(key)) return $("type").elements.words.focus();
  else return;
  event.preventDefault();
});
listening("off");
follow();
