// The plots and heat maps of report/charts.py as ECharts options.

const DASHES = { solid: "solid", dash: [7, 4], dot: [2, 3], dashdot: [8, 3, 2, 3], longdash: [14, 4] };

function tip(title, pairs) {
  const lines = pairs.filter(([, value]) => value != null && value !== "");
  const line = ([name, value]) => make("div", {}, `${name}: `, make("b", {}, numberText(value)));
  return make("div", { className: "tip" }, make("b", {}, title), ...lines.map(line));
}

// One shape for each run of points that have both bounds.
function bandShapes(trace, place, color, api) {
  const runs = [[]];
  trace.x.forEach((_, at) => (trace.lower[at] == null || trace.upper[at] == null ? runs.push([]) : runs.at(-1).push(at)));
  const edge = (run, end) => run.map((at) => api.coord([place(trace.x[at]), trace[end][at]]));
  const children = runs.filter((run) => run.length).map((run) => ({
    type: "polygon",
    shape: { points: [...edge(run, "lower"), ...edge(run, "upper").reverse()] },
    style: { fill: color, opacity: 0.22, stroke: color, lineWidth: run.length > 1 ? 0 : 8 },
  }));
  return { type: "group", children };
}

function plotSeries(trace, place, layout, look) {
  const color = look.paint(trace.color ?? "ink");
  const point = (x, y) => (layout.sideways ? [y, place(x)] : [place(x), y]);
  const data = (trace.y ?? trace.upper)?.map((y, at) => point(trace.x[at], y));
  if (trace.kind === "band") {
    const renderItem = ({ dataIndex }, api) => (dataIndex ? null : bandShapes(trace, place, color, api));
    return { type: "custom", data, renderItem, clip: true, silent: true, z: 1 };
  }
  if (trace.kind === "boxes") {
    const box = (value, at) => ({ value, itemStyle: { color: look.paint("panel"), borderColor: look.paint(trace.colors[at]), borderWidth: 2 } });
    return { type: "boxplot", data: trace.marks.map(box) };
  }
  if (trace.kind === "bars") {
    const label = { show: trace.labelled, position: "top", color: look.paint("ink"), formatter: ({ value }) => numberText(value[1]) };
    return { type: "bar", data, color, label, barMaxWidth: 60, barGap: "8%" };
  }
  if (trace.kind === "dots") return { type: "scatter", data, color, symbol: trace.symbol, symbolSize: trace.size, z: 4 };
  // A point between two gaps has no line to show it.
  const marked = (_, { dataIndex: at }) => (trace.dots || (trace.y[at - 1] == null && trace.y[at + 1] == null) ? 5 : 0);
  const lineStyle = { width: trace.width, type: DASHES[trace.dash] };
  const symbols = { symbol: "circle", symbolSize: marked, showAllSymbol: true };
  const plain = !trace.dots && trace.y.length > 1 && !trace.y.includes(null);
  return { type: "line", data, color, lineStyle, step: trace.step && "middle", showSymbol: !plain, ...symbols };
}

function plotOption(chart, look) {
  const { traces, layout } = chart;
  const places = plotPlaces(chart);
  const order = new Map(places.map((x, index) => [x, index]));
  const measured = { days: instant, years: Number, numbers: Number }[layout.x.kind];
  const place = measured ?? ((x) => order.get(x));
  const rules = (layout.rules ?? []).map(({ x, y }) => (x == null ? { yAxis: y } : { xAxis: place(x) }));
  const lineStyle = { color: look.paint("ink"), type: "dotted" };
  const markLine = { data: rules, symbol: "none", silent: true, label: { show: false }, lineStyle };
  const along = axisOption(layout.x, places, look, layout.sideways);
  const up = axisOption(layout.y, null, look);
  const formatter = ([{ axisValue }]) => {
    const { head, rows } = plotTable(chart);
    const [title, ...values] = rows[places.findIndex((x) => (measured ?? String)(x) === axisValue)] ?? [""];
    return tip(title, values.map((value, at) => [head[at + 1], value]));
  };
  return {
    xAxis: layout.sideways ? up : along,
    yAxis: layout.sideways ? along : up,
    series: [...traces.map((trace) => plotSeries(trace, place, layout, look)), { type: "line", data: [], markLine }],
    tooltip: { trigger: "axis", axisPointer: { axis: layout.sideways ? "y" : "x" }, formatter },
  };
}

// The cells as one picture, since tens of thousands of shapes would take seconds.
function heatPicture(z, colours, look) {
  const [across, down] = [Math.ceil(2000 / z[0].length), Math.ceil(1200 / z.length)];
  const picture = make("canvas", { width: across * z[0].length, height: down * z.length });
  const brush = picture.getContext("2d");
  const tints = new Map();
  const fill = (value, column, row) => {
    if (!tints.has(value)) tints.set(value, shade(colours, value, look));
    brush.fillStyle = tints.get(value);
    brush.fillRect(column * across, row * down, across, down);
  };
  z.forEach((cells, row) => cells.forEach((value, column) => fill(value, column, row)));
  return picture;
}

function heatOption({ traces: [{ z }], layout: { x, y, colours, joint } }, look) {
  const image = heatPicture(z, colours, look);
  const renderItem = (_, api) => {
    const [[left, top], [width, height]] = [api.coord([0, 0]), api.size([1, 1])];
    const style = { image, x: left - width / 2, y: top - height / 2, width: width * z[0].length, height: height * z.length };
    return { type: "image", style, emphasisDisabled: true };
  };
  const formatter = () => {
    const [column, row] = look.pointed();
    return row in z && column in x.values ? tip(y.values[row] + joint + placeName(x, x.values[column]), [[colours.title, z[row][column]]]) : "";
  };
  const side = axisOption(y, y.values, look, true);
  const sideWidth = Math.min(0.3 * look.width, widestText(y.values, look));
  return {
    xAxis: { ...axisOption(x, x.values, { ...look, width: look.width - sideWidth + 4 * look.size }), name: x.title },
    yAxis: { ...side, name: x.title && y.title },
    series: [{ type: "custom", data: [[0, 0]], renderItem, clip: true }],
    tooltip: { formatter },
  };
}

// The colour of a value: that of its class, or a point along the scale.
function shade(colours, value, look) {
  if (value == null) return look.paint("unknown");
  if (colours.classes) return look.paint(colours.classes.findLast(({ from }) => value >= from).color);
  const share = (value - colours.low) / (colours.high - colours.low);
  return echarts.color.lerp(Math.min(1, Math.max(0, share)), colours.scale);
}

// The axes along which a chart can be zoomed.
function zoomAxes({ kind, x }) {
  if (kind !== "plot") return ["x", "y"];
  return x.kind === "slots" || x.kind === "days" ? ["x"] : [];
}

function optionOf(chart, look) {
  const own = { plot: plotOption, heat: heatOption, map: mapOption }[chart.layout.kind](chart, look);
  const zoom = (side) => {
    const [start, end] = look.zoom[side];
    // Until it is zoomed, a drag over it must scroll a phone's page.
    return { type: "inside", [`${side}AxisIndex`]: 0, start, end, filterMode: "none", preventDefaultMouseMove: end - start < 100 };
  };
  return {
    animation: false,
    useUTC: true,
    textStyle: { fontFamily: look.font },
    grid: { left: 4, right: 12, top: 12, bottom: 4 },
    dataZoom: zoomAxes(chart.layout).map(zoom),
    ...own,
    tooltip: { confine: true, backgroundColor: look.paint("panel"), borderColor: look.paint("edge"), ...own.tooltip },
  };
}
