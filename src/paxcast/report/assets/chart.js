// One chart on the page: its drawing, key, sentence, table and zoom.

function keyOf({ traces, layout }, paint) {
  const entry = (name, kind, color) => {
    const swatch = make("i", { className: kind });
    swatch.style.color = paint(color);
    return make("span", {}, swatch, name);
  };
  const drawn = ({ name, y }) => name && (y?.some((value) => value != null) ?? true);
  const { colours, rules = [] } = layout;
  const entries = traces.filter(drawn).map(({ name, kind, dash, color }) => entry(name, `${kind} ${dash ?? ""}`, color));
  entries.push(...rules.filter(({ name }) => name).map(({ name }) => entry(name, "line dot", "ink")));
  if (traces.some(({ fresh }) => fresh?.some(Boolean))) entries.push(entry("New station", "fresh", "vermilion"));
  if (colours?.classes) entries.unshift(...colours.classes.filter(drawn).map(({ name, color }) => entry(name, "dots", color)));
  else if (colours) {
    const ramp = make("i", { className: "ramp" });
    ramp.style.background = `linear-gradient(to right, ${colours.scale.join()})`;
    entries.unshift(make("span", {}, numberText(colours.low), ramp, `${numberText(colours.high)} or more`));
  }
  return [make("b", {}, (colours ?? layout.y).title), ...entries];
}

class ChartView {
  zoom = { x: [0, 100], y: [0, 100] };

  // `reveal` is given the options, by control, that a click chooses.
  constructor(figure, reveal) {
    Object.assign(this, { figure, reveal, node: figure.querySelector(".chart"), details: figure.querySelector("details") });
    this.details?.addEventListener("toggle", () => this.fillTable());
    figure.querySelector(".tools").addEventListener("click", ({ target: { dataset } }) => {
      if (dataset.zoom) this.zoomBy(Number(dataset.zoom));
      else if ("save" in dataset) this.save();
    });
    // The wheel alone scrolls the page.
    this.node.addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), { capture: true, passive: true });
    for (const type of ["pointermove", "pointerdown"]) this.node.addEventListener(type, (event) => (this.pointer = event), true);
    this.node.addEventListener("keydown", (event) => this.pan(event));
  }

  update(chart, choices) {
    this.chart = chart;
    this.sentence = sentenceOf(chart, choices);
    say(this.figure.querySelector(".sentence"), this.sentence);
    const zoomable = zoomAxes(chart.layout).length > 0;
    for (const button of all("[data-zoom]", this.figure)) button.hidden = !zoomable;
    this.figure.querySelector(".key").replaceChildren(...keyOf(chart, this.paint));
    this.fillTable();
    if (this.drawing) this.draw();
  }

  fillTable() {
    if (this.details?.open) fillTable(this.details.querySelector(".scroll"), tableTexts(tableOf(this.chart)));
  }

  paint = (color) => getComputedStyle(this.node).getPropertyValue(`--${color}`).trim() || color;

  // The place on the axes that the pointer is over.
  pointed = () => {
    const { left, top } = this.node.getBoundingClientRect();
    return this.drawing.convertFromPixel("grid", [this.pointer.clientX - left, this.pointer.clientY - top]);
  };

  // `width` is that of the paper, which the browser has not laid out yet when it says that it will print.
  draw(width = this.node.clientWidth) {
    const { clientHeight: height } = this.node;
    if (!width || !height) return;
    this.drawing ??= this.start();
    const style = getComputedStyle(this.node);
    const colors = {};
    const paint = (color) => (colors[color] ??= this.paint(color));
    const look = { width, height, paint, size: parseFloat(style.fontSize), font: style.fontFamily, zoom: this.zoom, pointed: this.pointed };
    if (width !== this.drawing.getWidth() || height !== this.drawing.getHeight()) this.drawing.resize({ width, height });
    this.drawing.setOption(optionOf(this.chart, look), { notMerge: true });
    // Once zoomed it takes the focus, so that the arrow keys can move it.
    if (this.zoom.x[1] - this.zoom.x[0] < 100) this.node.tabIndex = 0;
    else this.node.removeAttribute("tabindex");
  }

  start() {
    // A picture inside SVG loads too late for printing.
    const how = this.chart.layout.kind === "heat" ? { renderer: "canvas", devicePixelRatio: 2 } : { renderer: "svg" };
    const drawing = echarts.init(this.node, null, how);
    drawing.on("click", ({ seriesIndex, dataIndex }) => {
      const { traces, layout, click } = this.chart;
      const { names, opens = click } = traces[seriesIndex] ?? {};
      if (opens) this.reveal({ [opens]: names ? names[dataIndex] : layout.y.values[this.pointed()[1]] });
    });
    drawing.on("datazoom", () => {
      const windows = drawing.getOption().dataZoom;
      zoomAxes(this.chart.layout).forEach((side, at) => (this.zoom[side] = [windows[at].start, windows[at].end]));
      // The labels are chosen again once the drag has ended.
      clearTimeout(this.settling);
      this.settling = setTimeout(() => this.draw(), 300);
    });
    return drawing;
  }

  setWindow(side, middle, span) {
    const start = Math.min(100 - span, Math.max(0, middle - span / 2));
    this.zoom[side] = [start, start + span];
  }

  zoomBy(factor) {
    for (const side of zoomAxes(this.chart.layout)) {
      const [start, end] = this.zoom[side];
      // A forecast is at the right end of its history, so that end stays in view.
      const middle = this.chart.layout.kind === "plot" && end === 100 ? 100 : (start + end) / 2;
      this.setWindow(side, middle, Math.min(100, Math.max(2, (end - start) * factor)));
    }
    this.draw();
  }

  pan(event) {
    const up = this.chart.layout.kind === "heat" ? -1 : 1;
    const [side, sign] = { ArrowLeft: ["x", -1], ArrowRight: ["x", 1], ArrowUp: ["y", up], ArrowDown: ["y", -up] }[event.key] ?? [];
    if (!zoomAxes(this.chart.layout).includes(side)) return;
    event.preventDefault();
    const [start, end] = this.zoom[side];
    this.setWindow(side, (start + end) / 2 + (sign * (end - start)) / 4, end - start);
    this.draw();
  }

  // As a picture, with the key that the page shows above it.
  save() {
    const [width, height] = [this.node.clientWidth, this.node.clientHeight];
    const { traces, layout } = this.chart;
    const copy = echarts.init(make("div"), null, { width, height: height + 70 });
    const option = this.drawing.getOption();
    const title = { text: this.sentence, left: 4, top: 0, textStyle: { fontSize: 12, width: width - 20, overflow: "break", color: this.paint("ink") } };
    const series = option.series.map((one, at) => ({ ...one, name: traces[at]?.name || undefined, color: traces[at]?.color && this.paint(traces[at].color) }));
    const legend = { top: 40, show: layout.kind !== "heat" };
    copy.setOption({ ...option, title, legend, series, grid: { ...option.grid[0], top: option.grid[0].top + 70 } });
    make("a", { href: copy.getDataURL({ pixelRatio: 2, backgroundColor: this.paint("panel") }), download: `${this.figure.id}.png` }).click();
    copy.dispose();
  }
}
