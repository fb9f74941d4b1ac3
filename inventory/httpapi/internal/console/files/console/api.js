// Requests to the stock service. The token lasts as long as the browser's tab.

const key = "holdfast-token";

export const token = {
  get: () => sessionStorage.getItem(key),
  set: (value) => sessionStorage.setItem(key, value),
  forget: () => sessionStorage.removeItem(key),
};

// Problem is a failed request. Its status is 0 if no answer came.
export class Problem extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get needsToken() {
    return this.status === 401 || this.status === 403;
  }

  get outcomeUnknown() {
    return this.status === 0 || this.status >= 500;
  }
}

export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return (await send(`${path}?${new URLSearchParams(given)}`, {})).body;
}

// post returns the status too, which tells a change from a replay.
export function post(path, body) {
  return send(path, { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });
}

export function productPath(sku) {
  if (sku === "." || sku === "..") {
    throw new Problem(400, "A browser cannot put this SKU in an address. Use the holdfast stock command.");
  }
  return `stock/${encodeURIComponent(sku)}`;
}

async function send(path, { headers = {}, ...request }) {
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  let response, body;
  try {
    response = await fetch(`v1/${path}`, { ...request, headers, cache: "no-store", signal: AbortSignal.timeout(10_000) });
    body = await response.json();
  } catch {
    throw new Problem(0, "The server does not answer.");
  }
  if (!response.ok) throw new Problem(response.status, body.detail || body.title);
  return { status: response.status, body };
}
