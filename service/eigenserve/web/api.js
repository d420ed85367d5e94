// The OpenAPI document as a page, with a request to send under each route.
function typeOf(schema) {
  if (schema.$ref) return schema.$ref.split("/").pop();
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  return schema.type === "array" ? `[${typeOf(schema.items)}]` : schema.type ?? "any";
}

function fields(title, part, spec) {
  const name = part?.content?.["application/json"]?.schema?.$ref?.split("/").pop();
  const rows = Object.entries(spec.components.schemas[name]?.properties ?? {}).map(([field, schema]) => (
    [field, typeOf(schema), schema.default === undefined ? "" : JSON.stringify(schema.default), schema.description]));
  return rows.length ? table([title, "Type", "Default", ""], rows) : "";
}

function exampleFor(path, rows) {
  if (path.endsWith("/infer")) return { inputs: [{ name: "rows", shape: [1, rows[0].length], datatype: "FP64", data: rows[0] }] };
  return path === "/similarity" ? { a: [rows[0]], b: [rows[1]] } : { inputs: [rows[0]] };
}

function route(path, method, operation, spec, rows) {
  const body = method === "post" ? el("textarea", { rows: 4, value: JSON.stringify(exampleFor(path, rows)) }) : null;
  const answer = el("pre", { hidden: true });
  const send = async () => {
    const reply = await ask(`.${path.replace("{name}", "model").replace("{version}", "1")}`,
      { method, body: body?.value, headers: { "Content-Type": "application/json" } });
    Object.assign(answer, { hidden: false, textContent: `${reply.status}\n${(await reply.text()).slice(0, 20000)}` });
  };
  return el("details", { className: "card", open: path === "/embed" },
    el("summary", {}, el("b", {}, `${method.toUpperCase()} ${path}`)), el("p", {}, (operation.description ?? "").replaceAll("`", "")),
    fields("Request", operation.requestBody, spec), fields("Reply", operation.responses[200], spec),
    el("p", { className: "soft" }, `Statuses: ${Object.keys(operation.responses).join(", ")}`), body,
    el("div", { className: "row" }, el("button", { className: "primary", onclick: send }, "Send")), answer);
}

startWithKey(async () => {
  const spec = await askJson("openapi.json"), { examples } = await askJson("explorer/map");
  $("about").textContent = `${spec.info.version} · the full schema is at /openapi.json`;
  $("routes").replaceChildren(...Object.entries(spec.paths).flatMap(([path, methods]) => (
    Object.entries(methods).map(([method, operation]) => route(path, method, operation, spec, examples)))));
});
