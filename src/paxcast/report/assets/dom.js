// Making and updating elements. Text is only ever added as text.

const all = (selector, within) => [...within.querySelectorAll(selector)];

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Setting the same text again would make a screen reader repeat it.
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function fillTable(box, { head, numeric, rows }) {
  const row = (tag, texts) =>
    make("tr", {}, ...texts.map((text, column) => make(tag, { className: numeric[column] ? "number" : "" }, text)));
  const body = make("tbody", {}, ...rows.map((texts) => row("td", texts)));
  const top = box.scrollTop;
  box.replaceChildren(make("table", {}, make("thead", {}, row("th", head)), body));
  fitTable(box);
  box.scrollTop = top;
}

// A table that is too wide for a phone becomes a card for each row, so that no number is out of sight.
function fitTable(box) {
  const table = box.querySelector("table");
  if (!table) return;
  table.classList.remove("cards");
  if (box.scrollWidth <= box.clientWidth || innerWidth > 700) return;
  const head = all("th", table).map((cell) => cell.textContent);
  for (const cell of all("td", table)) cell.dataset.label = head[cell.cellIndex];
  table.classList.add("cards");
}

// Changes the children of `old` into those of `fresh`. Elements that stay keep their focus, scroll and state.
function morph(old, fresh) {
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const alike = next?.nodeName === child.nodeName && !next.id ? next : null;
    const kept = child.id ? old.querySelector(`:scope > #${CSS.escape(child.id)}`) : alike;
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept) morphNode(kept, child);
  }
  while (next) {
    const gone = next;
    next = next.nextSibling;
    gone.remove();
  }
}

function morphNode(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) return say(old, fresh.textContent);
  if (old.hasAttribute("data-own") && fresh.hasAttribute("data-own")) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  morph(old, fresh);
}
