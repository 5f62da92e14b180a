/** The sign-in of the owner and the operators. A key or a password is traded for a token, and only the token is kept. */

import { anonymous, Api, ApiError } from "./api.js";
import { forgetStored, stored } from "./storage.js";

const kept = stored("owner");
const ended = stored("session ended");
/** A page acts only as whoever it shows, whatever another tab stores meanwhile. */
let token = kept.get();
/** Resolves to whether the password, and so the token, has been changed. */
let changing = Promise.resolve(false);

export const isSignedIn = () => Boolean(token);

/** Whether the last session here ended without anyone signing out. */
export const hasEnded = () => Boolean(ended.get());

function keep(fresh) {
  token = fresh;
  kept.set(fresh);
  ended.set(null);
}

export async function signIn(keyOrCode) {
  // A key that is copied from a document often comes with its quotation marks, which no header can carry.
  const key = keyOrCode.replace(/^[“”‘’„«\s]+|[“”‘’»\s]+$/g, "");
  const odd = key.match(/[^ -~]/u)?.[0];
  if (odd) raise(`That key is wrong: it has the character “${odd}” in it. Check that it was copied as plain text.`);
  const api = new Api({
    token: () => key,
    refused: () => raise("That key is wrong, or that link has expired or been used."),
  });
  keep((await api.call("POST", "v1/owner-tokens")).token);
}

export async function signInAs(name, password, invitation) {
  keep((await anonymous.call("POST", "v1/sessions", { name, password, invitation })).token);
}

/** It reloads the page, whose open requests carry the token that has just ended. */
export async function changePassword(old, password) {
  const asked = new Api({ token: () => token }).call("PUT", "v1/session/password", { old, new: password });
  changing = asked.then((answer) => (keep(answer.token), true)).catch(() => false);
  await asked.then(() => changing);
  location.reload();
}

/** Throws if the server could not be told, since the session would go on there. */
export async function signOut() {
  await ownerApi.call("DELETE", "v1/session");
  forgetStored("draft ");
  leave(false);
}

/** Reloading leaves nothing of the team's on the page. */
function leave(unasked) {
  if (token && kept.get() === token) {
    ended.set(unasked);
    kept.set(null);
  }
  location.reload();
}

export const ownerApi = new Api({
  token: () => changing.then(() => token),
  async refused() {
    if (await changing) return;
    leave(true);
    raise("You have been signed out.");
  },
});

/** Signing out, or in as someone else, in another tab applies to this one. */
export function watchSignOut() {
  addEventListener("storage", () => kept.get() === token || location.reload());
}

function raise(message) {
  throw new ApiError({ code: "unauthorized", message, retryable: false });
}
