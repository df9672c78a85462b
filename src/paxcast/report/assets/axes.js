// The axes of report/charts.py as ECharts axes. `look` is a chart's size, type size, colours and zoom.

const DAY_MS = 86_400_000;
const TICK_MINUTES = [15, 30, 60, 120, 180, 240, 360, 720];

function widestText(texts, look) {
  const ruler = Object.assign(make("canvas").getContext("2d"), { font: `${look.size}px ${look.font}` });
  return texts.reduce((most, text) => Math.max(most, ruler.measureText(text).width), 0);
}

function shortNumber(value) {
  const [size, suffix] = [[1e9, "bn"], [1e6, "M"], [1, ""]].find(([size]) => Math.abs(value) >= size) ?? [1, ""];
  return numberText(value / size) + suffix;
}

// Labels by index for slots that stand side by side. Each day's first has the date, and round hours fill what room is
// left, so that none overprint where a night is left out.
function slotLabels(axis, values, look) {
  const [first, last] = look.zoom.x.map((percent) => Math.round((percent / 100) * (values.length - 1)));
  const pixels = (look.width - 7 * look.size) / (last - first + 1);
  const shown = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  const minutes = values.map((value) => instant(value) / 60_000);
  const width = Math.min(1440, ...minutes.slice(1).map((minute, index) => minute - minutes[index]));
  const labels = new Map();
  const add = (index, text) => {
    const half = (label) => 0.3 * look.size * Math.max(...label.split("\n").map((part) => part.length)) + 0.4 * look.size;
    const clear = ([other, said]) => Math.abs(other - index) * pixels >= half(text) + half(said);
    if ([...labels].every(clear)) labels.set(index, text);
  };
  const [date, hour] = [(index) => values[index].slice(0, 10), (index) => values[index].slice(11, 16)];
  const dated = (index) => (axis.kind === "dates" ? dayName(values[index]).replace(" ", "\n") : `${hour(index)}\n${dayName(values[index])}`);
  if (axis.kind !== "hours") {
    // A day that runs past midnight is dated where it resumes.
    const resumes = (index) => minutes[index] - minutes[index - 1] > width;
    for (const index of shown) if (resumes(index)) add(index, dated(index));
    const named = new Set([...labels.keys()].map(date));
    const opens = shown.filter((index) => index > first && date(index) !== date(index - 1));
    for (const index of [...opens, first]) if (!named.has(date(index))) add(index, dated(index));
  }
  const step = TICK_MINUTES.find((step) => step >= width && (step / width) * pixels >= 4 * look.size);
  for (const index of shown) if (step && minutes[index] % step < width) add(index, hour(index));
  return labels;
}

function namesAxis(values, look, upright) {
  const longest = widestText(values, look);
  const room = (look.width - 6 * look.size) / values.length;
  const slanted = !upright && longest > room - 10 && room < 7 * look.size;
  const most = upright ? 0.3 * look.width : slanted ? 11 * look.size : room - 6;
  // ECharts keeps a width free even if no name needs it.
  const width = longest > most ? most : undefined;
  const overflow = upright || slanted ? "truncate" : "break";
  const across = slanted ? { rotate: 60, interval: room > 1.3 * look.size ? 0 : "auto" } : { interval: 0 };
  return { type: "category", data: values.map(String), inverse: upright, axisLabel: { width, overflow, ...(upright ? {} : across) } };
}

function scaleOf(axis, values, look, upright) {
  if (axis.kind === "names") return namesAxis(values, look, upright);
  if (axis.kind === "days") {
    const formatter = { year: "{yyyy}", month: "{MMM} {yyyy}", day: "{d} {MMM}", hour: "" };
    return { type: "time", minInterval: DAY_MS, splitNumber: look.width / (9 * look.size), axisLabel: { formatter } };
  }
  if (axis.kind === "years") {
    return { type: "value", min: "dataMin", max: "dataMax", minInterval: 1, axisLabel: { formatter: String } };
  }
  if (axis.kind === "numbers") {
    const [min, max] = axis.range ?? [];
    const axisLabel = { formatter: shortNumber, showMaxLabel: axis.range ? false : undefined };
    return { type: "value", min, max, scale: axis.free || Boolean(values), minInterval: axis.whole ? 1 : 0, axisLabel };
  }
  const labels = slotLabels(axis, values, look);
  const customValues = [...labels.keys()].sort((a, b) => a - b);
  const texts = new Map([...labels].map(([index, text]) => [values[index], text]));
  const axisLabel = { customValues, formatter: (value) => texts.get(value) ?? "", hideOverlap: false };
  return { type: "category", data: values, axisLabel, axisTick: { show: true, customValues, alignWithLabel: true } };
}

// `values` are the places along it; an axis without them measures, and has the grid lines. `upright` is at the side.
function axisOption(axis, values, look, upright = false) {
  const scale = scaleOf(axis, values, look, upright);
  const text = { color: look.paint("soft"), fontSize: look.size, lineHeight: 1.25 * look.size };
  return {
    name: values && !["years", "names"].includes(axis.kind) ? axis.title : "",
    nameLocation: "middle",
    nameGap: 2.2 * look.size,
    nameTextStyle: text,
    axisLine: { show: Boolean(values), onZero: false, lineStyle: { color: look.paint("edge") } },
    splitLine: { show: !values, lineStyle: { color: look.paint("rule") } },
    ...scale,
    axisLabel: { ...text, hideOverlap: true, ...scale.axisLabel },
  };
}
