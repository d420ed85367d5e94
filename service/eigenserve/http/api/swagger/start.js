// The description holds the model's column names, so it needs the key too. The key stays in this page's memory.
const [unlock, keyInput, problem] = ["unlock", "key", "problem"].map((id) => document.getElementById(id));

async function show(key) {
  const reply = await fetch("openapi.json", { headers: key ? { Authorization: `Bearer ${key}` } : {} });
  unlock.hidden = reply.status !== 401;
  if (reply.status === 401) throw new Error(key ? "That key was refused." : "");
  if (!reply.ok) throw new Error(`The description could not be loaded (status ${reply.status}).`);
  const here = new URL(".", location).href.replace(/\/$/, "");  // a proxy may have put the server under a prefix
  const ui = SwaggerUIBundle({
    spec: { ...(await reply.json()), servers: [{ url: here }] },
    dom_id: "#swagger",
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
// A browser may keep the whole page for its Back button, with the key in it.
addEventListener("pagehide", () => keyInput.value && document.body.replaceChildren());
addEventListener("pageshow", (event) => event.persisted && keyInput.value && location.reload());
start("");
