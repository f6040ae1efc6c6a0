// The server. The methods and their fields are those of protos/helivox/v1.

import { t, worded } from "./strings.js";

export const session = {};
export const isOperator = () => session.role === "operator";

export function failure({ error }, status) {
  if (error.code === "invalid_api_key" && session.role) location.reload();
  return Object.assign(new Error(worded(error.reason)), { code: error.code, field: error.param, status });
}

export const unreachable = () => new Error(t("Helivox cannot be reached."));

export async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => Promise.reject(unreachable()));
  if (!response.ok) throw failure(await response.json(), response.status);
  return response;
}

export const call = async (method, body = {}) =>
  (await request(method, { method: "POST", body: JSON.stringify(body) })).json();

/** Calls `ended` once, with an error unless it came to its end. Returns a function that stops it. */
export function stream(method, body, received, ended) {
  const socket = new WebSocket(new URL(`api/${method}`, location.href.replace(/^http/, "ws")));
  const stop = () => {
    socket.onmessage = socket.onclose = null;
    socket.close();
  };
  socket.onopen = () => socket.send(JSON.stringify(body));
  socket.onclose = () => ended(unreachable());
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (!message.end && !message.error) return received(message);
    stop();
    ended(message.error && failure(message, 400));
  };
  return stop;
}

export function search(query) {
  const found = [];
  return new Promise((resolve, reject) =>
    stream("SearchLog", { query }, ({ entries }) => found.push(...entries), (error) => (error ? reject(error) : resolve(found))),
  );
}

export const conditionNames = async () =>
  (await (await fetch("v1/models")).json()).data.slice(1).map((model) => model.id);
