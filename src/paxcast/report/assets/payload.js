// Reads what report/payload.py packs, and looks up the values that the controls choose.

async function inflate(text) {
  const packed = atob(text);
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

async function readPayload(root) {
  const [content, packed] = await Promise.all([
    inflate(root.querySelector(".payload").textContent).then((stream) => stream.json()),
    inflate(root.querySelector(".numbers").textContent).then((stream) => stream.arrayBuffer()),
  ]);
  const planes = new Uint8Array(packed);
  const joined = new Uint8Array(planes.length);
  const size = planes.length / 4;
  for (let plane = 0; plane < 4; plane++) {
    for (let i = 0; i < size; i++) joined[4 * i + plane] = planes[plane * size + i];
  }
  return { ...content, numbers: new Uint32Array(joined.buffer) };
}

async function loadLibrary() {
  const packed = document.getElementById("library");
  if (packed) document.head.append(make("script", {}, await (await inflate(packed.textContent)).text()));
}

function item(values, index) {
  if (Array.isArray(values)) return values[index];
  const shape = values.shape.slice(1);
  return { ...values, $at: values.$at + index * shape.reduce((a, b) => a * b, 1), shape };
}

// `value` with every Pick and array filled in. `used` collects the names of the controls that it depends on.
function resolve(value, payload, used) {
  const inner = (part) => resolve(part, payload, used);
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(inner);
  if ("$pick" in value) {
    for (const name of value.by) used.add(name);
    const chosen = value.by.map((name) => payload.controls[name].at);
    if (value.via) chosen[0] = inner(item(value.via, chosen[0]));
    return inner(chosen.reduce(item, value.$pick));
  }
  if ("$at" in value) {
    const { $at, shape, scale } = value;
    const number = (index) => {
      const code = payload.numbers[$at + index];
      return code ? (code % 2 ? code - 1 : -code) / 2 / scale : null;
    };
    if (!shape.length) return number(0);
    return Array.from({ length: shape[0] }, (_, index) => (shape.length > 1 ? inner(item(value, index)) : number(index)));
  }
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, inner(part)]));
}
