const byId = (id) => document.getElementById(id);
const get = async (path) => (await fetch(path)).json();
// Plotly reads tags and entities in its labels.
const asText = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const model = await get("api/model");
const unitOf = (name) => (Object.hasOwn(model.units, name) ? model.units[name] : "");
const options = { responsive: true, displayModeBar: false };
const chart = (more) => ({ margin: { l: 55, r: 10, t: 10, b: 30 }, uirevision: 1, yaxis: { exponentformat: "e" }, ...more });
const STALE_SECONDS = 60;

const spans = [0, 1, 2].map((axis) => (model.points ?? []).reduce(
  ([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [Infinity, -Infinity]));
const extent = Math.max(...spans.map(([low, high]) => high - low));
let largest = 0;

function drawStructure(field) {
  if (!model.points) {
    return Plotly.react("structure", [{ y: field, mode: "lines" }], chart(), options);
  }
  const width = field.length / model.points.length;
  const values = model.points.map((_, node) => field.slice(node * width, (node + 1) * width));
  const sizes = values.map((value) => Math.hypot(...value));
  largest = sizes.reduce((most, size) => Math.max(most, size), largest);
  const moves = width === 2 || width === 3;
  const zoom = moves && largest ? Number(((0.04 * extent) / largest).toPrecision(1)) : 0;
  byId("view").textContent = moves ? `Displacement, drawn ${zoom} times its size` : "Field";
  const path = model.edges.length ? model.edges.flatMap(([a, b]) => [a, b, null]) : sizes.map((_, node) => node);
  const [x, y, z] = [0, 1, 2].map((axis) =>
    path.map((node) => (node === null ? null : model.points[node][axis] + zoom * (values[node][axis] ?? 0))));
  const paint = {
    color: path.map((node) => sizes[node] ?? 0), colorscale: "Viridis", cmin: 0, cmax: largest, showscale: true,
    colorbar: { thickness: 12, len: 0.8, exponentformat: "e", title: { text: asText(unitOf(model.outputs[0])) } },
  };
  const look = model.edges.length ? { mode: "lines", line: { ...paint, width: 5 } } : { mode: "markers", marker: { ...paint, size: 3 } };
  const scene = { aspectmode: "manual", aspectratio: {}, camera: { eye: { x: 0.25, y: -2.3, z: 0.8 } } };
  const slender = spans.filter(([low, high]) => high - low > 0.3 * extent).length === 1;
  spans.forEach(([low, high], axis) => {
    const margin = 0.06 * extent;
    scene[`${"xyz"[axis]}axis`] = { visible: false, range: [low - margin, high + margin] };
    scene.aspectratio["xyz"[axis]] = ((slender ? 4 : 1.4) * (high - low + 2 * margin)) / extent;
  });
  const trace = { type: "scatter3d", x, y, z, hoverinfo: "skip", ...look };
  return Plotly.react("structure", [trace], { scene, uirevision: 1, margin: { l: 0, r: 0, t: 0, b: 0 } }, options);
}

function drawTraces({ rows, count }) {
  const x = rows.map((_, index) => count - rows.length + index + 1);
  const sensors = model.channels.map((name, channel) => ({
    x, y: rows.map((row) => row.readings[channel]), mode: "lines", line: { width: 1.3 },
    name: asText(unitOf(name) ? `${name} (${unitOf(name)})` : name),
  }));
  Plotly.react("sensors", sensors, chart({ showlegend: true }), options);
  const size = (pick) => rows.map((row) => (row.peak === undefined ? null : pick(Math.abs(row.peak), (row.upper - row.lower) / 2)));
  const band = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  const traces = [
    { ...band, y: size((peak, half) => peak - half) },
    { ...band, y: size((peak, half) => peak + half), fill: "tonexty", fillcolor: "rgba(31,119,180,.3)" },
    { x, y: size((peak) => peak), mode: "lines", line: { color: "#1f77b4", width: 1.3 } },
  ];
  if (model.threshold !== null) {
    traces.push({ x: [x[0], x.at(-1)], y: [model.threshold, model.threshold], mode: "lines", line: { color: "#b3261e", dash: "dash" } });
  }
  Plotly.react("peak", traces, chart({ showlegend: false }), options);
}

function describe(row) {
  const parts = [
    row.alarm && `threshold ${row.alarm === "possible" ? "possibly exceeded" : "exceeded"} at ${row.peak_output}`,
    row.status === "unusual" && `unusual reading${row.suspect ? `, suspect ${row.suspect}` : ""}`,
    row.dead && `no signal from ${row.dead}`,
    row.status === "bad row" && "unreadable row",
  ];
  return parts.filter(Boolean).join("; ") || "normal";
}

function setStatus(text, kind) {
  Object.assign(byId("status"), { textContent: text, className: kind });
}

function show(latest) {
  const last = latest.rows.at(-1);
  setStatus(describe(last), last.alarm === "exceeded" ? "alarm" : last.status === "ok" && !last.alarm ? "ok" : "");
  const peak = last.peak === undefined ? "" :
    `; largest: ${last.peak_output} = ${last.peak.toPrecision(3)} ± ${(last.upper - last.peak).toPrecision(2)} ${unitOf(last.peak_output)}`;
  byId("summary").textContent = `${latest.count} readings${peak}`;
  byId("events").replaceChildren(...latest.events.map((row) =>
    Object.assign(document.createElement("li"), { textContent: `${row.time || `line ${row.line}`}: ${describe(row)}` })));
  drawTraces(latest);
  return last.peak === undefined ? null : drawStructure(latest.field);
}

byId("interval").textContent = `Largest output, with its ${100 * model.coverage}% interval`;
let shown = 0;
let changed = Date.now();
for (;;) {
  const latest = await get("api/latest").catch(() => null);
  if (!latest) {
    setStatus("No connection to the twin", "alarm");
    shown = 0;
  } else if (latest.count && latest.count !== shown) {
    [shown, changed] = [latest.count, Date.now()];
    await show(latest);
  } else if (shown && Date.now() - changed > 1000 * STALE_SECONDS) {
    setStatus(`No reading for ${Math.round((Date.now() - changed) / 1000)} s`, "");
  }
  await new Promise((resolve) => setTimeout(resolve, 250));
}
