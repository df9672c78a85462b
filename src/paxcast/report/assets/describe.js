// A chart in words and as a table, from the same numbers that are drawn.

const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const BOX_MARKS = ["5th percentile", "Lower quartile", "Median", "Upper quartile", "95th percentile"];

// Times are on the city's wall clock. They are read as UTC, so that the reader's own zone never moves them.
const instant = (text) => Date.parse(`${text.slice(0, 10)}T${text.slice(11, 16) || "00:00"}Z`);

function dayName(text) {
  const day = new Date(instant(text));
  return `${WEEKDAYS[day.getUTCDay()]} ${day.getUTCDate()} ${MONTHS[day.getUTCMonth()]}`;
}

function numberText(value) {
  if (typeof value !== "number") return value ?? "";
  const size = Math.abs(value);
  const [whole, fraction] = String(+value.toFixed(size >= 100 ? 0 : size >= 10 ? 1 : size >= 1 ? 2 : 3)).split(".");
  return whole.replace(/\B(?=(\d{3})+$)/g, ",") + (fraction ? `.${fraction}` : "");
}

function placeName(axis, value) {
  if (axis.period === "month") return `${MONTHS[value.slice(5, 7) - 1]} ${value.slice(0, 4)}`;
  if (axis.kind === "slots") return `${dayName(value)} ${value.slice(11, 16)}`;
  if (axis.kind === "hours") return value.slice(11, 16);
  if (axis.kind !== "days" && axis.kind !== "dates") return String(value);
  return `${dayName(value)} ${value.slice(0, 4)}`;
}

function placePhrase(axis, value) {
  const name = placeName(axis, value);
  if (axis.period) return axis.period === "month" ? `in ${name}` : `in the ${axis.period} from ${name}`;
  if (axis.kind === "numbers") return `at ${name} (${axis.title.toLowerCase()})`;
  return `${{ slots: "on", days: "on", dates: "on", years: "in", hours: "at" }[axis.kind] ?? "for"} ${name}`;
}

const axisHeading = (axis) => axis.title || { slots: "Time", days: "Date", dates: "Date" }[axis.kind] || "Name";

// The index of the highest, lowest or last of the numbers, or -1 if there is none.
function extreme(values, which = "highest") {
  const beats = { highest: (a, b) => a > b, lowest: (a, b) => a < b, last: () => true }[which];
  return values.reduce((best, value, at) => (value != null && (best < 0 || beats(value, values[best])) ? at : best), -1);
}

// Every x of a plot, in order.
function plotPlaces({ traces, layout: { x } }) {
  const values = x.values ?? [...new Set(traces.flatMap((trace) => trace.x))];
  return x.kind === "names" ? values : values.toSorted((a, b) => (a < b ? -1 : 1));
}

function plotTable(chart) {
  const { traces, layout } = chart;
  const column = (trace, name, values) => ({ name, at: new Map(trace.x.map((x, index) => [x, values[index]])) });
  const columnsOf = (trace) => {
    if (trace.kind === "band") return ["lower", "upper"].map((end) => column(trace, `${trace.name}, ${end}`, trace[end]));
    if (trace.kind === "boxes") return BOX_MARKS.map((name, mark) => column(trace, name, trace.marks.map((box) => box[mark])));
    const own = column(trace, trace.name || layout.y.title, trace.y);
    return trace.text ? [own, column(trace, trace.about ?? "Note", trace.text)] : [own];
  };
  const columns = traces
    .toSorted((a, b) => (a.kind === "band") - (b.kind === "band"))
    .flatMap(columnsOf)
    .filter(({ at }) => [...at.values()].some((value) => value != null));
  return {
    head: [axisHeading(layout.x), ...columns.map(({ name }) => name)],
    rows: plotPlaces(chart).map((x) => [placeName(layout.x, x), ...columns.map(({ at }) => at.get(x))]),
  };
}

function plotSentence({ traces, layout }) {
  const clause = (trace) => {
    const at = extreme(trace.y, layout.tell);
    if (at < 0) return [];
    const band = traces.find(({ kind, color }) => kind === "band" && color === trace.color);
    const within = band?.x.indexOf(trace.x[at]);
    const range = band?.upper[within] == null ? "" : ` (${band.name.split(",")[0]}: ${numberText(band.lower[within])} to ${numberText(band.upper[within])})`;
    const verb = { highest: "peaks at", lowest: "is lowest at", last: "ends at" }[layout.tell];
    const subject = trace.name ? `${trace.name} ${verb}` : `the ${layout.tell} is`;
    return `${subject} ${numberText(trace.y[at])} ${placePhrase(layout.x, trace.x[at])}${range}`;
  };
  const boxes = (trace) =>
    trace.marks.map(([, low, median, high], at) => {
      return `${trace.x[at]} has a median of ${numberText(median)}, and half from ${numberText(low)} to ${numberText(high)}`;
    });
  const told = traces.filter((trace) => trace.kind !== "band" && trace.told !== false);
  return [layout.y.title, told.flatMap((trace) => (trace.kind === "boxes" ? boxes(trace) : clause(trace))).join("; ")];
}

// A whole heat map would be no table to read, so each row gives its highest and its lowest cell.
function heatTable({ traces: [{ z }], layout: { x, y } }) {
  const ends = (cells) =>
    ["highest", "lowest"].flatMap((which) => {
      const at = extreme(cells, which);
      return at < 0 ? [null, ""] : [cells[at], placeName(x, x.values[at])];
    });
  return {
    head: [axisHeading(y), "Highest", axisHeading(x), "Lowest", axisHeading(x)],
    rows: z.map((cells, row) => [y.values[row], ...ends(cells)]),
  };
}

function heatSentence(chart) {
  const { colours, joint, tell = "highest" } = chart.layout;
  const { rows } = heatTable(chart);
  const clause = (which) => {
    const column = which === "highest" ? 1 : 3;
    const row = rows[extreme(rows.map((cells) => cells[column]), which)];
    return row ? `the ${which} is ${numberText(row[column])}, for ${row[0]}${joint}${row[column + 1]}` : [];
  };
  return [colours.title, (colours.low < 0 ? ["highest", "lowest"] : [tell]).flatMap(clause).join("; ")];
}

// Stations and any sections that have numbers, the highest first.
function mapTable({ traces, layout: { colours, sizes } }) {
  const both = sizes.title && sizes.title !== colours.title;
  const rows = traces
    .filter((trace) => trace.tints)
    .flatMap((trace) =>
      trace.names.map((name, at) => [name + (trace.fresh?.[at] ? " (new)" : ""), trace.tints[at], ...(both ? [trace.sizes?.[at]] : [])]),
    );
  return {
    head: ["Place", colours.title, ...(both ? [sizes.title] : [])],
    rows: rows.sort((a, b) => (b[1] ?? -1e30) - (a[1] ?? -1e30)),
  };
}

function mapSentence(chart) {
  const top = mapTable(chart).rows.filter(([, value]) => value > 0).slice(0, 3);
  const named = top.map(([name, value]) => `${name} (${numberText(value)})`);
  return [chart.layout.colours.title, named.length ? `highest at ${named.join(", ")}` : "no place is above zero"];
}

// Rows of numbers and names, under `head`.
const tableOf = (chart) => ({ plot: plotTable, heat: heatTable, map: mapTable })[chart.layout.kind](chart);

function tableTexts({ head, rows }) {
  const numeric = head.map((_, column) => rows.some((row) => typeof row[column] === "number"));
  return { head, numeric, rows: rows.map((row) => row.map(numberText)) };
}

// `choices` are the options that the chart's controls are on.
function sentenceOf(chart, choices) {
  const [unit, finding] = { plot: plotSentence, heat: heatSentence, map: mapSentence }[chart.layout.kind](chart);
  const chosen = choices.join(", ");
  return `${chosen && `${chosen}. `}${unit}: ${finding || "there are no numbers"}.`;
}
