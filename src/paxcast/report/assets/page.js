// Draws the figures that report/page.py describes, and redraws them as their controls move.
window.paxcast = (() => {
  const main = document.querySelector("main");
  const all = (selector, within = main) => [...within.querySelectorAll(selector)];
  const narrow = matchMedia("(max-width: 600px)").matches;
  const axis = { automargin: true, gridcolor: "#e9edf1", zerolinecolor: "#c3ccd5", ticklabelstandoff: 3, title: { standoff: 8 } };
  const template = {
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: narrow ? 11 : 12, color: "#33424f" },
      margin: { l: 8, r: 8, t: 12, b: 8 },
      legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal" },
      hoverlabel: { namelength: -1 },
      // On a phone a drag must scroll the page.
      dragmode: narrow ? false : "zoom",
      xaxis: axis,
      yaxis: axis,
    },
  };
  const config = { responsive: true, displaylogo: false, showTips: false, modeBarButtons: [["toImage"]] };
  let numbers, watcher, playing;
  let controls = {};
  let charts = [];

  async function unpack(text) {
    const packed = atob(text);
    const bytes = new Uint8Array(packed.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const planes = new Uint8Array(await new Response(stream).arrayBuffer());
    const size = planes.length / 4;
    const joined = new Uint8Array(planes.length);
    for (let plane = 0; plane < 4; plane++) for (let i = 0; i < size; i++) joined[4 * i + plane] = planes[plane * size + i];
    return new Float32Array(joined.buffer);
  }

  function item(values, index) {
    if (Array.isArray(values)) return values[index];
    const shape = values.shape.slice(1);
    return { $at: values.$at + index * shape.reduce((a, b) => a * b, 1), shape };
  }

  // `used` collects the controls that the value depends on.
  function resolve(value, used) {
    if (value === null || typeof value !== "object") return value;
    if (Array.isArray(value)) return value.map((part) => resolve(part, used));
    if ("$pick" in value) {
      const chosen = value.by.map((name) => (used.add(name), controls[name].at));
      if (value.via) chosen[0] = numbers[value.via.$at + chosen[0]];
      return resolve(chosen.reduce(item, value.$pick), used);
    }
    if ("$at" in value) {
      if (!value.shape.length) return Number.isNaN(numbers[value.$at]) ? null : numbers[value.$at];
      return Array.from({ length: value.shape[0] }, (_, index) => resolve(item(value, index), used));
    }
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, resolve(part, used)]));
  }

  function draw(chart) {
    const first = !chart.used;
    chart.used = new Set();
    const { data, layout } = resolve({ data: chart.data, layout: chart.layout }, chart.used);
    // A colour bar at the side would take a third of a phone's width.
    if (layout.coloraxis) {
      const below = { orientation: "h", y: 0, yref: "container", yanchor: "bottom", x: 0.5, xref: "container", len: 0.95 };
      const bar = layout.coloraxis.colorbar;
      Object.assign(bar, { thickness: 10, outlinewidth: 0 }, narrow ? below : { len: 0.7 });
      bar.title.side = narrow ? "bottom" : "right";
    }
    for (const { marker } of data) if (narrow && marker?.sizeref) marker.sizeref *= 2;
    // One long name would take the chart's room.
    for (const side of ["x", "y"]) {
      const most = narrow ? 18 : side === "x" ? 22 : 44;
      if (layout[`${side}axis`].type !== "category" || layout[`${side}axis`].ticktext) continue;
      const long = data.flatMap((trace) => trace[side] ?? []).filter((name) => name?.length > most);
      const cut = (text) => {
        const letters = text.match(/&\w+;|./gsu) ?? [];
        return letters.length > most ? [...letters.slice(0, most - 7), "…", ...letters.slice(-6)].join("") : text;
      };
      const short = (name) => name.split("<br>").map(cut).join("<br>");
      layout[`${side}axis`].labelalias = Object.fromEntries(long.map((name) => [name, short(name)]));
    }
    Plotly.react(chart.node, data, { ...layout, template }, config);
    if (first && chart.click in controls) {
      chart.node.on("plotly_click", ({ points: [point] }) => reveal({ [chart.click]: [point.pointNumber].flat()[0] }));
    }
  }

  function mirror(name) {
    const { options, at } = controls[name];
    for (const box of all(`[data-control="${name}"]`)) {
      for (const button of all("button[value]", box)) button.setAttribute("aria-pressed", +button.value === at);
      const input = box.querySelector("input");
      if (input?.type === "range") {
        input.value = at;
        input.setAttribute("aria-valuetext", options[at]);
        box.querySelector("output").textContent = options[at];
      } else if (input) {
        input.placeholder = options[at];
        if (input !== document.activeElement) input.value = options[at];
      }
    }
  }

  function choose(name, index) {
    const control = controls[name];
    if (!control || index < 0 || index === control.at) return;
    control.at = index % control.options.length;
    mirror(name);
    for (const chart of charts) if (chart.used?.has(name)) draw(chart);
  }

  function reveal(choices) {
    for (const [name, index] of Object.entries(choices)) choose(name, index);
    main.querySelector(`[data-control="${Object.keys(choices)[0]}"]`)?.closest("section").scrollIntoView();
  }

  // The options that hold every typed word, in order; one that is typed in full comes first.
  function matches(options, typed) {
    const plain = (text) => text.normalize("NFD").replace(/\p{Mn}/gu, "").toLowerCase();
    const wanted = plain(typed).trim();
    const words = wanted.split(/\s+/);
    const holds = (text, from = 0) => words.every((word) => (from = text.indexOf(word, from)) >= 0 && (from += word.length) >= 0);
    const rank = (text) => (text === wanted ? 0 : text.startsWith(words[0]) ? 1 : 2);
    const found = options.map((option, index) => [plain(option), index]).filter(([text]) => holds(text));
    return found.sort(([a], [b]) => rank(a) - rank(b)).map(([, index]) => index);
  }

  function wireSearch(box, name, input) {
    const { options } = controls[name];
    const suggest = () => {
      const found = matches(options, input.value);
      box.querySelector("datalist").replaceChildren(...found.slice(0, 600).map((index) => new Option("", options[index])));
      box.querySelector("output").textContent = found.length ? "" : "No match";
      return found;
    };
    input.onfocus = () => ((input.value = ""), suggest());
    input.oninput = () => {
      const [best = -1] = suggest();
      if (input.value) choose(name, options.includes(input.value) ? options.indexOf(input.value) : best);
    };
    input.onkeydown = (event) => event.key === "Enter" && !event.isComposing && input.blur();
    input.onblur = () => ((box.querySelector("output").textContent = ""), mirror(name));
  }

  function stop() {
    clearInterval(playing);
    for (const button of all("[data-play]")) button.textContent = "Play";
  }

  main.addEventListener("click", ({ target }) => {
    if (target.tagName !== "BUTTON") return;
    const name = target.closest("[data-control]")?.dataset.control;
    const { go, step, play, choose: choices } = target.dataset;
    if (go) document.getElementById(go).scrollIntoView();
    else if (step) choose(name, controls[name].at + controls[name].options.length + +step);
    else if (choices) {
      const labels = Object.entries(JSON.parse(choices));
      reveal(Object.fromEntries(labels.map(([key, label]) => [key, controls[key]?.options.indexOf(label)])));
    } else if (play !== undefined) {
      const starts = target.textContent === "Play";
      stop();
      if (starts) {
        target.textContent = "Stop";
        playing = setInterval(() => choose(name, controls[name].at + 1), 350);
      }
    } else if (name) choose(name, +target.value);
  });

  // With `html`, the page takes new content and keeps the reader's choices.
  async function show(html) {
    const incoming = document.createElement("template");
    incoming.innerHTML = html ?? "";
    const payload = JSON.parse((html ? incoming.content : main).querySelector("#payload").textContent);
    numbers = await unpack(payload.numbers);
    if (html) {
      const top = scrollY;
      stop();
      watcher?.disconnect();
      for (const chart of charts) Plotly.purge(chart.node);
      main.replaceChildren(incoming.content);
      scrollTo(0, top);
    }
    for (const [name, control] of Object.entries(payload.controls)) {
      const before = controls[name];
      const kept = before && before.at !== before.start ? control.options.indexOf(before.options[before.at]) : -1;
      control.at = kept < 0 ? control.start : kept;
    }
    controls = payload.controls;
    Object.keys(controls).forEach(mirror);
    for (const box of all("[data-control]:has(input)")) {
      const input = box.querySelector("input");
      if (input.type === "range") input.oninput = () => choose(box.dataset.control, +input.value);
      else wireSearch(box, box.dataset.control, input);
    }
    charts = all(".chart").map((node, index) => ({ ...payload.charts[index], node }));
    // Charts are drawn as they come into view, so that a long page opens at once.
    const drawSeen = (entries) => drawRest(entries.filter((entry) => entry.isIntersecting).map((entry) => entry.target));
    watcher = new IntersectionObserver(drawSeen, { rootMargin: "150px" });
    for (const chart of charts) watcher.observe(chart.node);
  }

  function drawRest(nodes = all(".chart")) {
    for (const chart of charts) if (!chart.used && nodes.includes(chart.node)) draw(chart);
  }

  addEventListener("beforeprint", () => drawRest());
  return { show, drawRest, ready: show() };
})();
