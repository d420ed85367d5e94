// Speaking to the server. The key stays in this page's memory, and is asked for when the server wants one.
let apiKey = "";

async function ask(path, options = {}) {
  const headers = { ...options.headers, ...(apiKey && { Authorization: `Bearer ${apiKey}` }) };
  const reply = await fetch(path, { ...options, headers });
  $("unlock").hidden = reply.status !== 401;
  return reply;
}

async function askJson(path, options) {
  const reply = await ask(path, options), fields = await reply.json();
  if (reply.status === 401) throw new Error(apiKey ? "That key was refused." : "");
  if (!reply.ok) throw new Error(fields.error.message);
  return fields;
}

async function showingErrors(holder, work) {
  holder.textContent = "";
  try { await work(); } catch (error) { holder.textContent = error.message; }
}

function startWithKey(start) {
  const input = el("input", { type: "password", id: "key", ariaLabel: "API key" }), problem = el("p", { className: "warn" });
  const unlock = (event) => { event.preventDefault(); apiKey = input.value.trim(); showingErrors(problem, start); };
  document.querySelector("main").prepend(el("form", { id: "unlock", className: "card", hidden: true, onsubmit: unlock },
    el("h2", {}, "This server needs its API key"),
    el("div", { className: "row" }, input, el("button", { className: "primary" }, "Unlock")), problem));
  showingErrors(problem, start);
}
