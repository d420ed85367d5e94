// Starting the explorer, and passing new rows from the form to the table, the map and the details.
const client = new Client();
const form = new RowsForm(place);
const trainingRows = new TrainingRows(askOfTraining);
let map = null;

async function start() {
  showNotice("loading");
  try {
    await chooseModel();
    await load();
    showNotice(null);
  } catch (error) {
    if (error instanceof KeyNeeded) return askForKey();
    fill($("failure"), error.message);
    $("work").hidden = $("find").hidden = true;
    showNotice("failed");
  }
}

async function chooseModel() {
  const { models, current } = await client.ask("models", { base: "" }), list = $("models");
  const chosen = list.selectedOptions[0]?.label ?? current;
  if (!models.length) throw new Error("The server has no model yet.");
  list.replaceChildren(...models.map(({ name, path }) => new Option(name, name === current ? "" : path, false, name === chosen)));
  list.hidden = models.every(({ name }) => name === current);
  client.base = list.value;
  $("api").href = `${client.base}docs`;
}

function showNotice(id) {
  for (const each of ["loading", "failed", "unlock"]) $(each).hidden = each !== id;
}

function askForKey() {
  showNotice("unlock");
  fill($("refusal"), client.key && "That key was refused.");
  $("key").focus();
}

async function load(signal) {
  const [info, sample] = await Promise.all(["info", "explorer/map"].map((path) => client.ask(path, { signal })));
  $("work").hidden = $("find").hidden = false;
  if (sample.model === map?.sample.model) return;
  fill($("about"), `${counted(info.rows, "training row")} · ${counted(info.width, "column")} → ${counted(info.dim, "coordinate")} · model ${info.model}`);
  fill($("degraded"), info.degraded && `The network is out of use, so rows are placed more slowly, from their neighbours: ${info.damage}`);
  form.describe(info, sample);
  map = new MapPanel($("map"), sample, {
    column: (column) => trainingRows.answer({ column }),
    group: (...chosen) => trainingRows.showGroup(...chosen),
    row: (id) => trainingRows.showRow(id),
  });
  trainingRows.hide();
  clear();
}

async function askOfTraining(question) {
  const reply = await client.ask("explorer/training", { body: JSON.stringify(question) });
  if (reply.model === map.sample.model) return reply;
  await load();
  throw new Error("The server has a new model now. Try again.");
}

// The rows on show are replaced only once the new ones have arrived.
async function place(source, fillGaps, signal) {
  try {
    const query = new URLSearchParams({ suffix: source.suffix, fill_missing: fillGaps });
    const reply = await client.ask(`explorer/rows?${query}`, { body: source.body, signal });
    if (reply.model !== map.sample.model) await load(signal);
    if (reply.model !== map.sample.model) throw new Error("The server is changing its model. Try again in a moment.");
    show(new Placed(reply, source, map.sample.label));
  } catch (error) {
    if (error instanceof KeyNeeded) askForKey();
    throw error;
  }
}

function show(placed) {
  const marks = new Marks(map, placed, (at) => results.reveal(at));
  map.overlay = marks;
  if (map.untouched) map.fit();
  trainingRows.hide();
  const results = new Results(placed, {
    onfilter: (positions) => marks.list(positions),
    onchoose: (at, follow) => {
      marks.choose(at, follow);
      showDetails(placed, at);
    },
  });
  $("lines").scrollIntoView({ block: "nearest" });
}

function clear() {
  $("results").hidden = $("details").hidden = true;
  map.overlay = null;
  map.draw();
}

$("retry").onclick = start;
$("models").onchange = () => {
  form.stop();
  fill($("problem"));
  start();
};
$("clear").onclick = clear;
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  client.key = $("key").value.trim();
  start();
};
// A browser may keep the whole page for its Back button, with the key and the rows in it.
addEventListener("pagehide", () => client.key && document.body.replaceChildren());
addEventListener("pageshow", (event) => event.persisted && client.key && location.reload());
start();
