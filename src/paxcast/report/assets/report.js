// Starts a report, and redraws its charts for paper.

// A4 inside the margins of report.css, in CSS pixels. Letter is wider.
const PAPER_WIDTH = 680;

const view = new View(document.querySelector("main"));

function printing(on) {
  view.printing = on;
  document.body.classList.toggle("paper", on);
  view.drawAll(on ? PAPER_WIDTH : undefined);
}

addEventListener("beforeprint", () => printing(true));
addEventListener("afterprint", () => printing(false));
window.paxcast = { view, ready: loadLibrary().then(() => view.show()) };
