// The labels over the picture: sensors, the places of alarms, and the picked node.

import { byId, element, setText, syncChildren } from "../dom.js";
import { few, measure } from "../format.js";
import { toneOf } from "../panels/alarms.js";
import { isUnwell } from "../panels/channels.js";

const MOST_NAMED_SENSORS = 12;
const MOST_ALARMS = 5;

/** Each marker has a `spot`: a position, and the vertex whose displacement it follows. */
export function markersOf({ sensors, state, picked }) {
  const unwell = new Set(state?.reading ? state.channels.filter(isUnwell).map(({ name }) => name) : []);
  const markers = sensors.map(({ name, channels, spot }, index) => {
    const faulty = channels.filter((channel) => unwell.has(channel));
    const text = faulty.length ? `Check ${few(faulty)}` : sensors.length <= MOST_NAMED_SENSORS ? name : "";
    return { key: `sensor ${index}`, kind: "sensor", tone: faulty.length ? "warning" : "", text, spot };
  });
  const placed = state?.alarms.filter((alarm) => alarm.spot && (alarm.is_open || !alarm.is_acknowledged)) ?? [];
  // Labels of neighbouring nodes would cover each other, so only the first alarm has one.
  placed.slice(0, MOST_ALARMS).forEach((alarm, index) => {
    const text = index ? "" : `${alarm.place}: worst ${measure(alarm.worst, alarm.unit)}`;
    markers.push({ key: `alarm ${alarm.id}`, kind: "alarm", tone: toneOf(alarm), text, spot: alarm.spot });
  });
  if (picked?.spot) markers.push({ key: "picked", kind: "picked", tone: "", text: picked.name, spot: picked.spot });
  return markers;
}

/** `pixelOf(spot)` gives a marker's place in a picture `width` wide. */
export function showMarkers(markers, pixelOf, width) {
  syncChildren(byId("markers"), markers, {
    key: ({ key }) => key,
    create: ({ kind }) => element("div", { class: `marker ${kind}` }, element("span")),
    update(node, { tone, text, spot }) {
      const [x, y] = pixelOf(spot);
      node.dataset.tone = tone;
      node.style.transform = `translate(${x}px, ${y}px)`;
      // Near a side, the label slides inward so that it is not cut off.
      node.style.setProperty("--shift", `${(-100 * Math.min(Math.max(x / width, 0), 1)).toFixed(0)}%`);
      setText(node.firstChild, text);
    },
  });
}
