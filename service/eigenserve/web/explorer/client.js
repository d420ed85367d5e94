// Speaking to the server. Every failure becomes an Error whose message can stand on the page.
const PATIENCE_SECONDS = 60;

class KeyNeeded extends Error {}

class Client {
  key = "";
  base = ""; // where the chosen model's routes start

  async ask(path, { body, signal, base = this.base } = {}) {
    const timeout = AbortSignal.timeout(1000 * PATIENCE_SECONDS), headers = this.headers();
    let reply, text;
    try {
      reply = await fetch(base + path, { method: body ? "POST" : "GET", body, headers, signal: AbortSignal.any(present([timeout, signal])) });
      text = await reply.text();
    } catch {
      throw new Error(timeout.aborted
        ? `The server did not answer within ${PATIENCE_SECONDS} seconds. Try again.`
        : "The server cannot be reached. Check that it is running, and try again.");
    }
    if (reply.status === 401) throw new KeyNeeded("The server needs its API key.");
    if (reply.status === 429) throw new Error("The server is busy. Try again in a moment.");
    const fields = parsedOrNull(text);
    if (reply.ok && fields) return fields;
    throw new Error(sentence(fields?.error?.message ?? `the server's answer (status ${reply.status}) cannot be read. Try again`));
  }

  headers() {
    try {
      return new Headers(this.key ? { Authorization: `Bearer ${this.key}` } : {});
    } catch { // it has a character that no header can hold
      throw new KeyNeeded();
    }
  }
}

// A proxy in front of the server may answer with a page of its own.
function parsedOrNull(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function sentence(message) {
  return `${message[0].toUpperCase()}${message.slice(1)}.`;
}
