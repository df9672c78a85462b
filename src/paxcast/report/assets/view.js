// The body of a page (report/page.py) inside one element: its controls, and the charts and tables that follow them.

const PLAY_MS = 400;

class View {
  payload = { controls: {}, blocks: {} };
  charts = new Map();
  searches = new WeakMap();
  uses = new Map();

  // `reveal` takes the options, by control, that a click on a chart or a Show button chooses.
  constructor(root, reveal = (choices) => this.goToChoice(choices)) {
    Object.assign(this, { root, reveal });
    root.addEventListener("click", ({ target }) => this.click(target.closest("button")));
    root.addEventListener("input", ({ target }) => {
      if (target.type === "range") this.choose(target.closest("[data-control]").dataset.control, Number(target.value));
    });
    // Charts are drawn as they come into view, each in its own turn, so that a long page opens at once.
    const drawSeen = ({ isIntersecting, target }) => {
      const chart = this.charts.get(target.id);
      if (isIntersecting) setTimeout(() => chart && !chart.drawing && chart.draw());
    };
    this.sight = new IntersectionObserver((entries) => entries.forEach(drawSeen), { rootMargin: "100px" });
    this.sizes = new ResizeObserver((entries) => entries.forEach(({ target }) => this.refit(target)));
  }

  // With `html`, the view takes new content, and keeps the reader's choices, zoom, focus and scroll.
  async show(html) {
    const fresh = html && make("template", { innerHTML: html }).content;
    const payload = await readPayload(fresh ?? this.root);
    for (const [name, control] of Object.entries(payload.controls)) {
      const kept = control.options.indexOf(this.payload.controls[name]?.chosen);
      Object.assign(control, kept < 0 ? { at: control.start } : { at: kept, chosen: control.options[kept] });
    }
    this.payload = payload;
    const focused = document.activeElement;
    if (fresh) morph(this.root, fresh);
    if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
    for (const [id, chart] of this.charts) {
      if (chart.node.isConnected) continue;
      this.sight.unobserve(chart.figure);
      this.sizes.unobserve(chart.node);
      chart.drawing?.dispose();
      this.charts.delete(id);
    }
    for (const name of Object.keys(payload.controls)) this.mirror(name);
    for (const id of Object.keys(payload.blocks)) this.fill(id);
    for (const box of all(".scroll", this.root)) fitTable(box);
  }

  fill(id) {
    const figure = this.root.querySelector(`#${id}`);
    const used = new Set();
    const block = resolve(this.payload.blocks[id], this.payload, used);
    this.uses.set(id, used);
    if (!block.traces) return fillTable(figure.querySelector(".scroll"), block);
    if (!this.charts.has(id)) {
      this.charts.set(id, new ChartView(figure, this.reveal));
      this.sight.observe(figure);
      this.sizes.observe(figure.querySelector(".chart"));
    }
    // The sentence names the choices, but for those that the chart's unit says already.
    const { colours, y } = this.payload.blocks[id].layout;
    const said = new Set();
    resolve(colours ?? y.title, this.payload, said);
    const named = ({ label, options, at }) => (/^\d+$/.test(options[at]) ? `${label} ${options[at]}` : options[at]);
    const choices = Object.entries(this.payload.controls).filter(([name]) => used.has(name) && !said.has(name));
    this.charts.get(id).update(block, choices.map(([, control]) => named(control)));
  }

  refit(node) {
    const chart = this.charts.get(node.closest("figure").id);
    const { drawing } = chart ?? {};
    if (this.printing || !drawing) return;
    if (drawing.getWidth() !== node.clientWidth || drawing.getHeight() !== node.clientHeight) chart.draw();
  }

  // For a change of theme.
  repaint() {
    for (const id of this.charts.keys()) this.fill(id);
  }

  drawAll(width) {
    for (const chart of this.charts.values()) chart.draw(width);
  }

  mirror(name) {
    const { options, at } = this.payload.controls[name];
    for (const box of all(`[data-control="${name}"]`, this.root)) {
      for (const button of all("button[value]", box)) button.setAttribute("aria-pressed", Number(button.value) === at);
      if (box.matches(".slider")) {
        Object.assign(box.querySelector("input"), { max: options.length - 1, value: at, ariaValueText: options[at] });
        say(box.querySelector(".chosen"), options[at]);
      } else if (box.matches(".search")) {
        const control = () => this.payload.controls[name];
        const choose = (option) => this.choose(name, control().options.indexOf(option));
        if (!this.searches.has(box)) this.searches.set(box, new SearchBox(box, control, choose));
        this.searches.get(box).mirror();
      }
    }
  }

  choose(name, index) {
    const control = this.payload.controls[name];
    if (!control || index < 0) return;
    control.at = index % control.options.length;
    control.chosen = control.options[control.at];
    this.mirror(name);
    for (const id of Object.keys(this.payload.blocks)) if (this.uses.get(id).has(name)) this.fill(id);
  }

  // Chooses options by their text, and goes to the first of their controls.
  goToChoice(choices) {
    for (const [name, option] of Object.entries(choices)) {
      this.choose(name, this.payload.controls[name]?.options.indexOf(option));
    }
    this.go(this.root.querySelector(`[data-control="${Object.keys(choices)[0]}"]`)?.closest("section"));
  }

  // The focus goes too, so that Tab carries on from there.
  go(section) {
    if (!section) return;
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  }

  play(button, name) {
    const starts = button.textContent === "Play";
    clearInterval(this.playing);
    for (const other of all("[data-play]", this.root)) other.textContent = "Play";
    if (!starts) return;
    button.textContent = "Stop";
    this.playing = setInterval(() => this.choose(name, this.payload.controls[name].at + 1), PLAY_MS);
  }

  click(button) {
    if (!button) return;
    const name = button.closest("[data-control]")?.dataset.control;
    const { go, step, choose } = button.dataset;
    const control = this.payload.controls[name];
    if (go) this.go(document.getElementById(go));
    else if (choose) this.reveal(JSON.parse(choose));
    else if (step) this.choose(name, control.at + control.options.length + Number(step));
    else if ("play" in button.dataset) this.play(button, name);
    else if (control) this.choose(name, Number(button.value));
  }
}

addEventListener("resize", () => all(".scroll", document).forEach(fitTable));
