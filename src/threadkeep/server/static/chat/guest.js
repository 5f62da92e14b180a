/** What a visitor leaves in this browser. It moves to an account only when that account says that it is theirs. */

import { forgetStored, stored } from "../shared/storage.js";
import { handOver, scopeOf, VISITOR, writingIn } from "./kept.js";

export const token = stored("token");
/** The account that has said so. It is stored, so that a move which is cut off is finished on the next page. */
export const claimedBy = stored("claimed by");

const hasWriting = () => writingIn(VISITOR).length > 0;

export const isThere = () => Boolean(token.get()) || hasWriting();

export function forget() {
  forgetStored(VISITOR);
  for (const value of [token, claimedBy]) value.set(null);
}

/** The guest's token is refused, so their conversations are out of reach. What was not sent goes back into the box. */
export function startOver() {
  const text = writingIn(VISITOR).join("\n");
  forget();
  stored(`${VISITOR}draft new`).set(text || null);
}

/** Gives `{ at }` if there may be anything to claim. `at` is when the guest last chatted, if that is known. */
export async function find(api) {
  const guest_token = token.get();
  try {
    const at = guest_token && (await api.call("POST", "v1/me/merge/preview", { guest_token })).updated_at;
    if (at || hasWriting()) return { at };
  } catch {
    return { at: null };
  }
  forget();
  return null;
}

export async function moveConversations(api) {
  const guest_token = token.get();
  if (guest_token) await api.call("POST", "v1/me/merge", { guest_token });
}

export function moveWriting(account) {
  handOver(VISITOR, scopeOf(account));
  forget();
}
