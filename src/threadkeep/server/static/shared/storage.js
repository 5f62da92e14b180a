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
    /** Hear of other tabs' changes. */
    watch(onChange) {
      addEventListener("storage", (event) => (event.key ?? key) === key && onChange());
    },
  };
}

export function forgetStored(start) {
  for (const name of namesFrom(start)) stored(name).set(null);
}

/** Give the values whose names begin with `start` another beginning. */
export function moveStored(start, newStart) {
  for (const name of namesFrom(start)) stored(newStart + name.slice(start.length)).set(stored(name).get());
  forgetStored(start);
}

function namesFrom(start) {
  const keys = [...unsaved.keys()];
  try {
    keys.push(...Object.keys(localStorage));
  } catch {
    // There are only the unsaved ones.
  }
  return keys.filter((key) => key.startsWith(PREFIX + start)).map((key) => key.slice(PREFIX.length));
}
