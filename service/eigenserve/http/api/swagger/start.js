// The description holds the model's column names, so it needs the key too. The key stays in this page's memory.
const [unlock, keyInput, problem, models] = ["unlock", "key", "problem", "models"].map((id) => document.getElementById(id));

async function ask(path, key) {
  const reply = await fetch(path, { headers: key ? { Authorization: `Bearer ${key}` } : {} });
  unlock.hidden = reply.status !== 401;
  if (reply.status === 401) throw new Error(key ? "That key was refused." : "");
  if (!reply.ok) throw new Error(`The description could not be loaded (status ${reply.status}).`);
  return reply.json();
}

async function show(key) {
  const listed = await ask("models", key), chosen = models.selectedOptions[0]?.label ?? listed.current;
  models.replaceChildren(...listed.models.map(({ name, path }) => new Option(name, name === listed.current ? "./" : path, false, name === chosen)));
  models.parentElement.hidden = listed.models.every(({ name }) => name === listed.current);
  const base = new URL(models.value || "./", location).href;  // a proxy may have put the server under a prefix
  document.getElementById("explorer").href = base;
  const drawn = document.createElement("div");  // one that was drawn in before would keep its server
  document.getElementById("swagger").replaceChildren(drawn);
  const ui = SwaggerUIBundle({
    spec: { ...(await ask(`${base}openapi.json`, key)), servers: [{ url: base.replace(/\/$/, "") }] },
    domNode: drawn,
    validatorUrl: null,  // its default sends the description to another site
    tryItOutEnabled: true,
    displayRequestDuration: true,
    onComplete: () => key && ui.preauthorizeApiKey("key", key),
  });
}

function start(key) {
  problem.textContent = "";
  show(key).catch((error) => { problem.textContent = error.message; });
}

unlock.onsubmit = (event) => { event.preventDefault(); start(keyInput.value.trim()); };
models.onchange = () => start(keyInput.value.trim());
// A browser may keep the whole page for its Back button, with the key in it.
addEventListener("pagehide", () => keyInput.value && document.body.replaceChildren());
addEventListener("pageshow", (event) => event.persisted && keyInput.value && location.reload());
start("");
