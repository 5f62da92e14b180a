/** What outlasts a page load. Where the browser refuses storage, it lasts as long as the page. */

import { BASE } from "./api.js";

/** Keeps one bot's values apart from those of any other on this origin. */
const PREFIX = `threadkeep ${BASE} `;
const unsaved = new Map();

/** One JSON value. Setting null removes it. */
export function stored(name) {
  const key = PREFIX + name;
  return {
    get() {
      if (unsaved.has(key)) return unsaved.get(key);
      try {
        return JSON.parse(localStorage.getItem(key));
      } catch {
        return null;
      }
    },
    set(value) {
      try {
        if (value === null) localStorage.removeItem(key);
        else localStorage.setItem(key, JSON.stringify(value));
        unsaved.delete(key);
      } catch {
        unsaved.set(key, value);
      }
    },
  };
}

/** Remove the values whose names begin with `start`, apart from those that begin with `spared`. */
export function forgetStored(start, spared) {
  for (const name of namesFrom(start)) if (!spared || !name.startsWith(spared)) stored(name).set(null);
}

/** Hear of other tabs' changes to the values whose names begin with `start`. */
export function watchStored(start, onChange, signal) {
  addEventListener("storage", ({ key }) => (key === null || key.startsWith(PREFIX + start)) && onChange(), { signal });
}

export function namesFrom(start) {
  const keys = [...unsaved.keys()];
  try {
    keys.push(...Object.keys(localStorage));
  } catch {
    // There are only the unsaved ones.
  }
  return keys.filter((key) => key.startsWith(PREFIX + start)).map((key) => key.slice(PREFIX.length));
}
