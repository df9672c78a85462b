// The network map of report/maps.py as an ECharts option.

const LONGEST_NAME = 30;

function linkSeries(trace, { colours }, look) {
  const link = ([x0, y0, x1, y1], at) => ({
    coords: [[x0, y0], [x1, y1]],
    lineStyle: {
      color: trace.tints ? shade(colours, trace.tints[at], look) : look.paint(trace.color),
      width: look.size * (trace.weight ?? 0.32),
    },
  });
  const lineStyle = { opacity: 1, cap: trace.tints ? "butt" : "round" };
  return { type: "lines", coordinateSystem: "cartesian2d", data: trace.ends.map(link), lineStyle, silent: !trace.tints, progressive: 0 };
}

function stationMarks(trace, { sizes }, look) {
  const widest = Math.min(sizes.widest * look.size, look.width / 16);
  return trace.names.map((name, at) => {
    const letters = [...(trace.labels?.[at] ?? name)];
    const fresh = trace.fresh?.[at];
    const size = Math.max(widest * Math.sqrt((trace.sizes[at] ?? 0) / sizes.most), (fresh ? 1.3 : 0.45) * look.size);
    const text = letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 2).join("")}…` : letters.join("");
    return { text, fresh, size, point: trace.points[at], tint: trace.tints[at] };
  });
}

// Gives each mark the `side` on which its name fits, the largest marks first. Zooming in makes room for the rest.
function placeNames(marks, pixel, look) {
  const ruler = Object.assign(make("canvas").getContext("2d"), { font: `bold ${look.size}px ${look.font}` });
  const meets = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
  const inside = ([left, top, right, bottom]) => left >= 0 && top >= 0 && right <= look.width && bottom <= look.height;
  const around = ([x, y], width, height) => [x - width / 2, y - height / 2, x + width / 2, y + height / 2];
  const placed = marks.filter(({ point }) => !point.includes(null)).sort((a, b) => b.size - a.size);
  const circles = placed.map(({ point, size }) => around(pixel(point), 0.8 * size, 0.8 * size));
  const names = [];
  placed.forEach((mark, rank) => {
    const [x, y] = pixel(mark.point);
    const [width, height] = [ruler.measureText(mark.text).width + look.size / 2, 1.3 * look.size];
    const [dx, dy] = [(mark.size + width) / 2, (mark.size + height) / 2];
    // At the edge of the map, a name above or below slides inwards.
    const slide = x < 0 || x > look.width ? 0 : Math.min(Math.max(x, width / 2 + 1), look.width - width / 2 - 1) - x;
    const middles = { top: [x + slide, y - dy], bottom: [x + slide, y + dy], right: [x + dx, y], left: [x - dx, y] };
    const free = Object.entries(middles)
      .map(([side, middle]) => ({ side, box: around(middle, width, height) }))
      .filter(({ box }) => inside(box) && !names.some((name) => meets(box, name)));
    // A name may cover smaller circles only if it is one of the first few.
    const best = free.find(({ box }) => !circles.some((circle) => meets(box, circle))) ?? (rank < 6 ? free[0] : null);
    Object.assign(mark, { side: best?.side, offset: [["top", "bottom"].includes(best?.side) ? slide : 0, 0] });
    if (best) names.push(best.box);
  });
}

function stationSeries(marks, { colours }, look) {
  const station = ({ text, fresh, size, point, tint, side, offset }) => ({
    name: text,
    value: point,
    symbol: fresh ? "diamond" : "circle",
    symbolSize: size,
    label: { show: Boolean(side), position: side, offset, fontWeight: fresh || tint >= colours.stressed ? "bold" : "normal" },
    itemStyle: { color: shade(colours, tint, look), borderColor: look.paint(fresh ? "vermilion" : "ink"), borderWidth: fresh ? 2 : 0.7 },
  });
  const halo = { textBorderColor: look.paint("panel"), textBorderWidth: look.size / 4 };
  const label = { distance: look.size / 5, formatter: ({ name }) => name, color: look.paint("ink"), fontSize: look.size, ...halo };
  return { type: "scatter", data: marks.map(station), label, itemStyle: { opacity: 1 }, progressive: 0, z: 3 };
}

function mapOption({ traces, layout }, look) {
  // A kilometre is as long across as it is up, and there is room at the edges for a name.
  const [west, south, east, north] = layout.bounds;
  const unit = Math.max((east - west) / (look.width - 8 * look.size), (north - south) / (look.height - 5 * look.size)) || 1;
  const axis = (middle, pixels) => ({ show: false, min: middle - (unit * pixels) / 2, max: middle + (unit * pixels) / 2 });
  const [xAxis, yAxis] = [axis((west + east) / 2, look.width), axis((south + north) / 2, look.height)];
  const share = (value, { min, max }, [start, end]) => ((100 * (value - min)) / (max - min) - start) / (end - start);
  const pixel = ([x, y]) => [look.width * share(x, xAxis, look.zoom.x), look.height * (1 - share(y, yAxis, look.zoom.y))];
  const marks = traces.map((trace) => (trace.kind === "stations" ? stationMarks(trace, layout, look) : []));
  placeNames(marks.flat(), pixel, look);
  const formatter = ({ seriesIndex, dataIndex: at }) => {
    const { names, tints, sizes } = traces[seriesIndex];
    const size = layout.sizes.title && layout.sizes.title !== layout.colours.title ? sizes?.[at] : null;
    return tip(names[at], [[layout.colours.title, tints[at]], [layout.sizes.title, size]]);
  };
  return {
    grid: { left: 0, right: 0, top: 0, bottom: 0, outerBoundsMode: "none" },
    xAxis,
    yAxis,
    series: traces.map((trace, at) => (trace.kind === "links" ? linkSeries(trace, layout, look) : stationSeries(marks[at], layout, look))),
    tooltip: { formatter },
  };
}
