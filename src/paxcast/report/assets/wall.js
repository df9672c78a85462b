// Keeps the wall and its open detail up to date, and sends what a controller enters.

const POLL_MS = 1000;
const PATIENCE_MS = 8000;
// Changing the context may fit a model first.
const CHANGE_PATIENCE_MS = 300_000;

const dialog = document.querySelector("dialog");
const said = document.getElementById("said");

// The address may hold a password, which fetch refuses, and a proxy's prefix, which must stay.
async function ask(path, options = {}, patience = PATIENCE_MS) {
  const address = new URL(path, location.origin + location.pathname);
  const request = { cache: "no-store", headers: { "X-Requested-With": "fetch" }, signal: AbortSignal.timeout(patience), ...options };
  const answer = await fetch(address, request).catch(() => null);
  if (answer?.ok) return answer;
  if (answer?.status === 401) throw new Error("The service refuses this page's token. Reload the page to sign in.");
  // A proxy answers for a service that is down, but not in the service's JSON.
  const refusal = await answer?.json().catch(() => null);
  throw new Error(refusal?.error ?? (answer?.status === 500 ? "The service has a fault: see its log." : "The service does not answer."));
}

// A view of one part of /page. Its refreshes take turns, so that an older answer never replaces a newer one.
class Panel {
  seen = "";
  turn = Promise.resolve();

  constructor(id, part) {
    Object.assign(this, { part, view: new View(document.getElementById(id), openChoice) });
  }

  refresh() {
    const load = async () => {
      const answer = await ask(`page?part=${this.part}&seen=${this.seen}`);
      if (answer.status === 204) return;
      await this.view.show(await answer.text());
      this.seen = answer.headers.get("X-Version");
    };
    return (this.turn = this.turn.then(load, load));
  }
}

const wall = new Panel("wall", "wall");
const detail = new Panel("detail", "station");

function showTrouble(error) {
  document.body.classList.toggle("lost", Boolean(error));
  for (const banner of all("#lost, #lost-detail", document)) {
    banner.hidden = !error;
    say(banner, error ? `${error.message} What you see is out of date.` : "");
  }
}

function refresh() {
  return Promise.all([wall.refresh(), dialog.open && detail.refresh()]).then(() => showTrouble(), showTrouble);
}

async function openDetail(part, choices = {}) {
  detail.part = part;
  say(said, "");
  try {
    await detail.refresh();
  } catch (error) {
    return showTrouble(error);
  }
  if (!dialog.open) dialog.showModal();
  detail.view.goToChoice(choices);
  all(".scroll", dialog).forEach(fitTable);
}

function openChoice(choices) {
  return openDetail(Object.keys(choices)[0], choices);
}

// Whether the service took it.
async function change(path, options, done) {
  say(said, "Sending…");
  try {
    const { notes = [] } = await (await ask(path, options, CHANGE_PATIENCE_MS)).json();
    await refresh();
    say(said, [done, ...notes].join(" "));
    return true;
  } catch (error) {
    say(said, error.message);
    return false;
  }
}

function followTheme() {
  document.documentElement.dataset.shade = location.hash === "#light" ? "light" : "dark";
  for (const { view } of [wall, detail]) view.repaint();
}

document.addEventListener("click", ({ target }) => {
  const { open, acknowledge, remove, theme } = target.closest("button")?.dataset ?? {};
  if (open) openDetail(open);
  else if (acknowledge) ask(`alerts/${acknowledge}/acknowledge`, { method: "POST" }).then(refresh, showTrouble);
  else if (remove) change(remove, { method: "DELETE" }, "Taken out.");
  // The theme is in the address, so that a screen's start page can name it.
  else if (theme !== undefined) location.hash = location.hash === "#light" ? "dark" : "light";
});

dialog.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.kind) return;
  event.preventDefault();
  const fields = [...new FormData(form)].filter(([name, value]) => value || name === "end");
  const body = JSON.stringify([Object.fromEntries(fields.map(([name, value]) => [name, value || null]))]);
  if (await change(`context/${form.dataset.kind}`, { method: "POST", body }, "Added, and the forecasts follow it.")) form.reset();
});

async function follow() {
  await refresh();
  setTimeout(follow, POLL_MS);
}

addEventListener("hashchange", followTheme);
followTheme();
window.paxcast = { view: wall.view, detail: detail.view, ready: loadLibrary().then(follow) };
