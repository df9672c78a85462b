// A search box, as the WAI-ARIA combobox pattern has it. Typing only suggests: Enter or a click chooses.

const MOST_SUGGESTED = 50;

// The options that hold every typed word, in order. One that is typed in full comes first.
function matches(options, typed) {
  const plain = (text) => text.normalize("NFD").replace(/\p{Mn}/gu, "").toLowerCase();
  const wanted = plain(typed).trim();
  const words = wanted.split(/\s+/);
  const holds = (text) => {
    let from = 0;
    return words.every((word) => {
      const at = text.indexOf(word, from);
      from = at + word.length;
      return at >= 0;
    });
  };
  const rank = (text, index) => (options[index] === typed ? 0 : text === wanted ? 1 : text.startsWith(words[0]) ? 2 : 3);
  const found = options.map((option, index) => [plain(option), index]).filter(([text]) => holds(text));
  return found.sort((a, b) => rank(...a) - rank(...b)).map(([, index]) => options[index]);
}

class SearchBox {
  found = [];
  active = -1;

  // `control` gives the options and the chosen one as they are now, and `choose` takes an option.
  constructor(box, control, choose) {
    const [input, list, output] = ["input", "ul", "output"].map((tag) => box.querySelector(tag));
    Object.assign(this, { input, list, output, control, choose });
    input.addEventListener("focus", () => input.select());
    input.addEventListener("click", () => list.hidden && this.browse());
    input.addEventListener("input", () => this.suggest(matches(control().options, input.value), 0));
    input.addEventListener("keydown", (event) => this.press(event));
    input.addEventListener("blur", () => this.close());
    // The box must keep the focus, or the list would close before the click lands.
    list.addEventListener("mousedown", (event) => event.preventDefault());
    list.addEventListener("click", ({ target }) => target.matches("li") && this.accept(target.textContent));
  }

  get chosen() {
    const { options, at } = this.control();
    return options[at];
  }

  // Shows the choice, unless the reader is typing.
  mirror() {
    if (!this.typing) this.input.value = this.chosen;
  }

  browse() {
    const { options, at } = this.control();
    const first = Math.max(0, at - MOST_SUGGESTED / 2);
    this.input.select();
    this.suggest(options.slice(first), at - first);
  }

  suggest(found, active) {
    this.typing = true;
    this.found = found.slice(0, MOST_SUGGESTED);
    const option = (text, at) => make("li", { id: `${this.list.id}-${at}`, role: "option" }, text);
    this.list.replaceChildren(...this.found.map(option));
    this.expand(found.length > 0);
    say(this.output, found.length ? "" : `No match. Still showing ${this.chosen}.`);
    if (found.length) this.highlight(active);
  }

  expand(open) {
    this.list.hidden = !open;
    this.input.setAttribute("aria-expanded", open);
    this.input.removeAttribute("aria-activedescendant");
  }

  highlight(index) {
    this.active = (index + this.found.length) % this.found.length;
    all("li", this.list).forEach((option, at) => option.setAttribute("aria-selected", at === this.active));
    this.input.setAttribute("aria-activedescendant", this.list.children[this.active].id);
    this.list.children[this.active].scrollIntoView({ block: "nearest" });
  }

  accept(option) {
    this.close();
    this.choose(option);
    this.input.select();
  }

  close() {
    this.typing = false;
    this.expand(false);
    say(this.output, "");
    this.mirror();
  }

  press(event) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (move && !this.typing) this.browse();
    else if (move && !this.list.hidden) this.highlight(this.active + move);
    else if (event.key === "Enter" && !this.list.hidden) this.accept(this.found[this.active]);
    else if (event.key === "Escape" && this.typing) this.close();
    else return;
    event.preventDefault();
  }
}
