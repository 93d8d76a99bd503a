// Calls to the server, whose address, with the token, is where this file came from.

/** `status` is 0 if the server could not be reached. */
export class CallError extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} name @param {object} values @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function call(name, values, signal) {
  let status = 0;
  let message = "fewclick cannot be reached.";
  try {
    const address = new URL(`call/${name}`, import.meta.url);
    const response = await fetch(address, { method: "POST", body: JSON.stringify(values), signal });
    const isJson = response.headers.get("content-type") === "application/json";
    if (response.ok) return await (isJson ? response.json() : response.arrayBuffer());
    status = response.status;
    message = isJson ? await response.json() : "fewclick could not do that; its terminal may say why.";
  } catch {
    status = 0;
  }
  throw new CallError(message, status);
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

export function uniqueWord() {
  return crypto.getRandomValues(new Uint32Array(2)).join("-");
}
