/** What the browser keeps of each person's chat. Every name begins with a scope, which says whose it is. */

import { forgetStored, namesFrom, stored } from "../shared/storage.js";

export const ACCOUNTS = "user ";
/** The scope of the one visitor who has not signed in. */
export const VISITOR = "visitor ";
export const scopeOf = (account) => `${ACCOUNTS}${encodeURIComponent(account)} `;
/** For what is written after an account's sign-in has ended, until it signs in again. */
export const lapsedScopeOf = (account) => `${scopeOf(account)}lapsed `;

// `id` is a conversation's, or null for the one that has yet to begin.
export const outboxOf = (identity, id) => identity.stored(`unsent ${id ?? "new"}`);
export const draftOf = (identity, id) => identity.stored(`draft ${id ?? "new"}`);
/** The id of the last message that any tab has shown. */
export const seenOf = (identity, id) => identity.stored(`seen ${id}`);
export const openOf = (identity) => identity.stored("conversation");

/** The texts of all its unsent messages and drafts. */
export function writingIn(scope) {
  const values = (kind) => namesFrom(scope + kind).flatMap((name) => stored(name).get() ?? []);
  return [...values("unsent ").map(({ text }) => text), ...values("draft ")];
}

/** Move all of one scope into another. Drafts and unsent messages go after those that are there. */
export function handOver(from, to, rename = (name) => name) {
  for (const source of namesFrom(from)) {
    const name = rename(source.slice(from.length));
    const target = stored(to + name);
    target.set(joined(name, target.get(), stored(source).get()));
  }
  forgetStored(from);
}

/** What was written while an account's sign-in had lapsed goes on in the conversation that it had open. */
export function resume(account) {
  const open = stored(`${scopeOf(account)}conversation`).get() ?? "new";
  handOver(lapsedScopeOf(account), scopeOf(account), (name) => name.replace(/ new$/, ` ${open}`));
}

function joined(name, earlier, later) {
  if (!earlier || !later) return later ?? earlier;
  if (name.startsWith("unsent ")) return withMessages(earlier, later);
  return name.startsWith("draft ") ? `${earlier}\n${later}` : later;
}

/** Both lists of unsent messages, with each message once. */
export const withMessages = (earlier, later) => [...new Map([...earlier, ...later].map((it) => [it.key, it])).values()];
