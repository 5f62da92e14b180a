/** What outlasts a page load. Where the browser refuses storage, it lasts as long as the page. */

import { BASE } from "./api.js";

const unsaved = new Map();

/** One JSON value, kept apart from those of any other bot on this origin. Setting null removes it. */
export function stored(name) {
  const key = `threadkeep ${BASE} ${name}`;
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
