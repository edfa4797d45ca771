// Where cases come from. A source has index(), case(position, id) and search(words); cases.py makes the documents.

const UNSEARCHED = new Set(["kind", "outcome", "source", "figures", "candidate", "badges"]);

function holds(value, words) {
  if (typeof value === "string") return value.toLowerCase().includes(words);
  if (!value || typeof value !== "object") return false;
  return Object.keys(value).some((key) => !UNSEARCHED.has(key) && holds(value[key], words));
}

function unpack(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function embeddedSource() {
  // The chunks follow this script, so that the grid is drawn while the browser is still reading them.
  const chunks = new Promise((resolve) => {
    const found = () => resolve([...document.querySelectorAll("script[data-first]")]);
    if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", found);
    else found();
  });
  let latest = {};
  return {
    index: () => unpack(document.getElementById("case-index")),
    async case(position) {
      const chunk = (await chunks).findLast((each) => Number(each.dataset.first) <= position);
      if (latest.chunk !== chunk) latest = { chunk, cases: unpack(chunk) };
      return (await latest.cases)[position - chunk.dataset.first];
    },
    async search(words, signal) {
      const found = [];
      for (const chunk of await chunks) {
        signal.throwIfAborted();
        const first = Number(chunk.dataset.first);
        (await unpack(chunk)).forEach((each, at) => holds(each, words) && found.push(first + at));
      }
      return found;
    },
  };
}

// Asks BASE/index, BASE/case?id=ID and BASE/search?words=WORDS, keeping any query that BASE has.
function urlSource(base) {
  async function get(path, query, signal) {
    const url = new URL(base, location.href);
    url.pathname += `/${path}`;
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    return response.json();
  }
  return {
    index: () => get("index", {}),
    case: (position, id) => get("case", { id }),
    search: (words, signal) => get("search", { words }, signal),
  };
}

