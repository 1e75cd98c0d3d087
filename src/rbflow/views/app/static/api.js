// Asking the server. Addresses are relative, and so carry the token that is in the page's own.

export class Refusal extends Error {
  constructor({ message, fields }) {
    super(message ?? "rbflow failed unexpectedly. The terminal has the details.");
    this.fields = fields ?? {};
  }
}

async function ask(path, query, request) {
  let response;
  try {
    response = await fetch(`api/${path}?${new URLSearchParams(query)}`, request);
  } catch {
    throw new Refusal({ message: "rbflow does not answer. Start `rbflow app` again, and open its new address." });
  }
  if (!response.ok) throw new Refusal(await response.json().catch(() => ({})));
  return response.json();
}

export const get = (path, query = {}) => ask(path, query);

export const post = (path, body) =>
  ask(path, {}, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export async function upload(file, limit, preview = false) {
  if (file.size > limit) {
    throw new Refusal({ message: `${file.name} is over the limit of ${limit / 1e6} MB.` });
  }
  return ask("uploads", { name: file.name, preview }, { method: "POST", body: file });
}

/** Do the work, and show any refusal in that line. */
export async function attempt(line, work) {
  line.textContent = "";
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    line.textContent = error.message;
  }
}

/** A function that runs the work once at a time, and once more if it was called meanwhile. */
export function following(work) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}
