/** Calls to the HTTP API, plain and streamed. */

import { say } from "./text.js";

/** Where the app is mounted, whichever page has loaded this module. */
export const BASE = new URL(import.meta.url.slice(0, import.meta.url.lastIndexOf("/static/") + 1));

/** The server pings every 10 seconds, so this much silence means that the connection is dead. */
const SILENCE_MS = 25_000;
/** A long document may wait for others before it is read. */
const READING_MS = 120_000;

export class ApiError extends Error {
  constructor({ code, message, retryable }) {
    super(message);
    Object.assign(this, { code, retryable });
  }
}

export const unreachable = () => new ApiError({ code: "unreachable", message: say.unreachable, retryable: true });

/**
 * `identity` gives a `token()`, and may have `headers` to go with it. When the token is refused, its `refused()` throws,
 * or returns to try once more. Its `confirm()` throws if what a stream has brought must not be shown.
 */
export class Api {
  #identity;

  constructor(identity) {
    this.#identity = identity;
  }

  /** A `patient` call waits for as long as the server works on it. */
  async call(method, path, body, options) {
    const signal = options?.patient ? undefined : AbortSignal.timeout(SILENCE_MS);
    const response = await this.#request(path, { ...options, method, body, signal });
    if (response.status === 204) return null;
    return response.json().catch(() => Promise.reject(unreachable()));
  }

  /** `onProgress` gets the share of the file that has left. */
  async upload(path, file, { onProgress, signal }) {
    const response = await this.#request(path, { method: "POST", file, onProgress, signal });
    return response.json().catch(() => Promise.reject(unreachable()));
  }

  async file(path) {
    return (await this.#request(path, { signal: AbortSignal.timeout(SILENCE_MS) })).blob();
  }

  /** Yields `{ kind, data }`. It uses fetch, as EventSource could only carry the token in the URL. */
  async *events(method, path, { body, headers, signal }) {
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    let watchdog = setTimeout(hangUp, SILENCE_MS);
    signal?.addEventListener("abort", hangUp);
    addEventListener("offline", hangUp);
    try {
      headers = { ...headers, Accept: "text/event-stream" };
      const response = await this.#request(path, { method, body, headers, signal: connection.signal });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = ""; ;) {
        const { done, value } = await reader.read().catch(() => Promise.reject(unreachable()));
        if (done) return;
        clearTimeout(watchdog);
        watchdog = setTimeout(hangUp, SILENCE_MS);
        const frames = (rest + value).split("\n\n");
        rest = frames.pop();
        await this.#identity.confirm?.();
        for (const event of frames.map(parseFrame).filter(Boolean)) {
          if (event.data.error?.code === "unauthorized") return await this.#identity.refused();
          yield event;
        }
      }
    } finally {
      clearTimeout(watchdog);
      signal?.removeEventListener("abort", hangUp);
      removeEventListener("offline", hangUp);
      hangUp();
    }
  }

  async #request(path, options) {
    const attempt = async () => {
      const token = await this.#identity?.token();
      return request(path, token, { ...options, headers: { ...options.headers, ...this.#identity?.headers } });
    };
    try {
      return await attempt();
    } catch (error) {
      if (error.code !== "unauthorized" || !this.#identity?.refused) throw error;
      await this.#identity.refused();
      return attempt();
    }
  }
}

export const anonymous = new Api();

async function request(path, token, { body, headers, ...options }) {
  const response = await (options.file ? sendFile : fetch)(new URL(path, BASE), {
    ...options,
    body: body && JSON.stringify(body),
    headers: {
      ...headers,
      ...(body && { "Content-Type": "application/json" }),
      ...(token && { Authorization: `Bearer ${token}` }),
    },
  }).catch(() => Promise.reject(unreachable()));
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({})); // A proxy's error page is not ours to show.
  throw error?.code ? new ApiError(error) : unreachable();
}

/** Like fetch, which cannot tell how far an upload has come. */
function sendFile(url, { method, file, headers, onProgress, signal }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const call = new XMLHttpRequest();
    let watchdog;
    const watch = (ms) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => call.abort(), ms);
    };
    call.open(method, url);
    for (const [name, value] of Object.entries(headers)) call.setRequestHeader(name, value);
    call.upload.onprogress = ({ loaded, total }) => {
      watch(loaded < total ? SILENCE_MS : READING_MS);
      onProgress(loaded / total);
    };
    call.onloadend = () => {
      clearTimeout(watchdog);
      if (call.status) resolve(new Response(call.responseText, { status: call.status }));
      else reject(unreachable());
    };
    signal.addEventListener("abort", () => call.abort());
    watch(SILENCE_MS);
    call.send(file);
  });
}

function parseFrame(frame) {
  const field = (name) =>
    frame
      .split("\n")
      .find((line) => line.startsWith(name))
      ?.slice(name.length)
      .trim();
  const data = field("data:");
  return data && { kind: field("event:"), data: JSON.parse(data) };
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Grows to about 15 seconds. It is random so that a restarted server is not met by everyone at once. */
export const backoff = (failures) => Math.min(500 * 2 ** failures, 15_000) * (0.75 + Math.random() / 2);

/** The bot's profile, asked for until the server answers. */
export async function loadProfile(onFailure, languages = []) {
  for (let failures = 0; ; failures++) {
    try {
      return await anonymous.call("GET", `v1/bot?language=${encodeURIComponent(languages.filter(Boolean))}`);
    } catch (error) {
      onFailure?.(error);
      await sleep(backoff(failures));
    }
  }
}
