/** Values as people read them. */

import { say } from "./text.js";

export const count = (number) => number.toLocaleString();

export const percent = (share) => `${Math.round(share * 100)}%`;

export function cost(dollars) {
  if (dollars === null) return "unknown";
  return `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 4 : 2)}`;
}

/** "order_status" becomes "Order status". */
export const words = (name) => name.replace(/[_-]/g, " ").replace(/^./, (first) => first.toUpperCase());

/** The time if it was today, and otherwise the date as well. */
export function moment(iso) {
  const date = new Date(iso);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], {
    ...(!today && { month: "short", day: "numeric" }),
    hour: "numeric",
    minute: "2-digit",
  });
}

export function elapsed(iso) {
  const minutes = Math.floor((Date.now() - new Date(iso)) / 60_000);
  if (minutes < 1) return "under 1 min";
  if (minutes < 60) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.floor(minutes / 1440)} days`;
}

export const titleOf = (conversation) => conversation.title || say.untitled;
