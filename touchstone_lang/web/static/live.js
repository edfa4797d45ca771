// Keeps a page up to date while runs come and go, without losing the reader's place.

const body = document.body;
const address = new URL(location.href);
const offline = document.getElementById("offline");

// The cookie has it now, and an address gets copied and shown.
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

// The report's sections link to one another within a page. Here each has a page of its own.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || link.hash.includes("=") || document.getElementById(link.hash.slice(1))) return;
  const page = { "#cases": "/cases", "#judges": "/judges" }[link.hash];
  if (!page) return;
  event.preventDefault();
  location.href = page + location.search + (link.dataset.case ? `#case=${encodeURIComponent(link.dataset.case)}` : "");
});

async function redraw() {
  const response = await fetch(location.pathname + location.search);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const parts = (page) => [...page.querySelectorAll("[data-live]")];
  if (parts(fresh).length !== parts(document).length) return location.reload();
  const opened = [...document.querySelectorAll("details")].map((each) => each.open);
  const news = parts(fresh);
  parts(document).forEach((part, at) => part.replaceWith(news[at]));
  const details = document.querySelectorAll("details");
  if (details.length === opened.length) details.forEach((each, at) => (each.open = opened[at]));
  await Touchstone.grid?.refresh();
  body.dataset.pulse = fresh.body.dataset.pulse;
  body.toggleAttribute("data-waiting", fresh.body.hasAttribute("data-waiting"));
}

async function follow() {
  try {
    if (!document.hidden) {
      const response = await fetch("/api/pulse");
      if (!response.ok) throw new Error(response.statusText);
      if ((await response.json()).pulse !== body.dataset.pulse || body.hasAttribute("data-waiting")) await redraw();
      offline.hidden = true;
    }
  } catch {
    offline.hidden = false;
  }
  setTimeout(follow, 700);
}

if (body.dataset.page !== "review") setTimeout(follow, 700);
