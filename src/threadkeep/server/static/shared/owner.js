/** The sign-in of the owner and the operators. A key or a password is traded for a token, and only the token is kept. */

import { anonymous, Api, ApiError } from "./api.js";
import { forgetStored, stored } from "./storage.js";

const token = stored("owner");
/** Resolves to whether the password, and so the token, has been changed. */
let changing = Promise.resolve(false);

export const isSignedIn = () => Boolean(token.get());

export async function signIn(keyOrCode) {
  // A key that is copied from a document often comes with its quotation marks, which no header can carry.
  const key = keyOrCode.replace(/^[“”‘’„«\s]+|[“”‘’»\s]+$/g, "");
  const odd = key.match(/[^ -~]/u)?.[0];
  if (odd) raise(`That key is wrong: it has the character “${odd}” in it. Check that it was copied as plain text.`);
  const api = new Api({
    token: () => key,
    refused: () => raise("That key is wrong, or that link has expired or been used."),
  });
  token.set((await api.call("POST", "v1/owner-tokens")).token);
}

export async function signInAs(name, password, invitation) {
  token.set((await anonymous.call("POST", "v1/sessions", { name, password, invitation })).token);
}

/** It reloads the page, whose open requests carry the token that has just ended. */
export async function changePassword(old, password) {
  const asked = new Api({ token: () => token.get() }).call("PUT", "v1/session/password", { old, new: password });
  changing = asked.then((answer) => (token.set(answer.token), true)).catch(() => false);
  await asked.then(() => changing);
  location.reload();
}

/** Throws if the server could not be told, since the session would go on there. */
export async function signOut() {
  await ownerApi.call("DELETE", "v1/session");
  forgetStored("draft ");
  leave();
}

/** Reloading leaves nothing of the team's on the page. */
function leave() {
  token.set(null);
  location.reload();
}

export const ownerApi = new Api({
  token: () => changing.then(() => token.get()),
  async refused() {
    if (await changing) return;
    leave();
    raise("You have been signed out.");
  },
});

/** A sign-out in another tab applies to this one. */
export function watchSignOut() {
  addEventListener("storage", () => isSignedIn() || location.reload());
}

function raise(message) {
  throw new ApiError({ code: "unauthorized", message, retryable: false });
}
