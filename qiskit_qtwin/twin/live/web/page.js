// The control room's page. The banner and the alarms follow the server's state at once; the
// picture, the table and the charts fetch what they need at their own pace.

import { getJson, paced } from "./api.js";
import { Trends } from "./charts/trends.js";
import { byId, element, setText } from "./dom.js";
import { Feed } from "./feed.js";
import { AlarmList } from "./panels/alarms.js";
import { showBanner } from "./panels/banner.js";
import { showChannels } from "./panels/channels.js";
import { OutputTable } from "./panels/outputs.js";
import { Picture } from "./structure/picture.js";

const CLOCK_MS = 250;
const NO_MESH = "This twin has no mesh. To see the structure, fit it on FE results, or add --mesh FILE to qtwin twin fit.";
const NO_WEBGL = "This browser has WebGL 2 turned off, so the structure cannot be drawn.";

const choice = { quantity: null, output: null, channel: null, wantsTable: false };
const feed = new Feed();
const alarms = new AlarmList(pickOutput);
const picture = new Picture(choice, pickOutput);
const table = new OutputTable(choice, pickOutput);
const trends = new Trends(choice, (picked) => picture.mark({ picked }));
let setup = null;
let shown = { run: null, count: null };
let fault = "";

function pickOutput(name) {
  choice.output = name;
  byId("unpick").hidden = name === null;
  trends.zoom(null);
  table.refresh();
}

function pickChannel(index) {
  choice.channel = choice.channel === index ? null : index;
  showChannels(feed.state, choice.channel, pickChannel);
  trends.zoom(null);
}

function showView() {
  if (!setup) return;
  const quantity = setup.quantities.find(({ name }) => name === choice.quantity);
  const canDraw = !setup.noPicture && quantity.is_on_mesh;
  const isTable = choice.wantsTable || !canDraw;
  byId("modes").hidden = !canDraw;
  byId("picture").hidden = isTable;
  byId("table").hidden = !isTable;
  byId("show-picture").setAttribute("aria-pressed", !isTable);
  byId("show-table").setAttribute("aria-pressed", isTable);
  picture.refresh();
  table.refresh();
}

function showQuantities(quantities) {
  if (!quantities.some(({ name }) => name === choice.quantity)) choice.quantity = quantities[0].name;
  byId("quantity").replaceChildren(...quantities.map(({ name, title }) => element("option", { value: name }, title)));
  Object.assign(byId("quantity"), { value: choice.quantity, hidden: quantities.length < 2 });
}

// A restarted server may have another model or other limits.
const loadSetup = paced(async () => {
  const next = await getJson("page/setup");
  const noPicture = !next.size ? NO_MESH : (await picture.open(next)) ? "" : NO_WEBGL;
  setup = { ...next, noPicture };
  showQuantities(setup.quantities);
  setText(byId("view-title"), noPicture ? "Outputs" : "Structure");
  setText(byId("interval-heading"), `${setup.coverage} interval`);
  Object.assign(byId("no-picture"), { textContent: noPicture, hidden: !noPicture });
  showView();
  trends.zoom(null);
}, 0);

function showState() {
  showBanner(feed, fault);
  const { state } = feed;
  if (!state) return;
  alarms.show(state, feed.isLost);
  showChannels(state, choice.channel, pickChannel);
  picture.mark({ state });
  if (state.run !== shown.run) loadSetup();
  else if (setup && state.count !== shown.count) [picture, table, trends].forEach((part) => part.refresh());
  shown = state;
}

byId("quantity").addEventListener("change", (event) => {
  choice.quantity = event.target.value;
  pickOutput(null);
  showView();
});
for (const [id, wantsTable] of [["show-picture", false], ["show-table", true]]) {
  byId(id).addEventListener("click", () => {
    choice.wantsTable = wantsTable;
    showView();
  });
}
byId("unpick").addEventListener("click", () => pickOutput(null));
addEventListener("error", (event) => (fault = event.message));
addEventListener("unhandledrejection", (event) => (fault = String(event.reason)));
// The age grows, and a frozen server is noticed, without any answer.
setInterval(() => showBanner(feed, fault), CLOCK_MS);
document.addEventListener("visibilitychange", () => showBanner(feed, fault));
feed.follow(() => {
  try {
    showState();
  } catch (error) {
    reportError(error); // A fault in one panel must not stop the banner.
  }
});
