/** The owner's sign-in. Their key is traded for a token, and only the token is kept. */

import { Api, ApiError } from "./api.js";
import { stored } from "./storage.js";

const token = stored("owner");

export const isSignedIn = () => Boolean(token.get());

export async function signIn(keyOrCode) {
  const api = new Api({
    token: () => keyOrCode,
    refused: () => raise("That key is wrong, or that link has expired or been used."),
  });
  token.set((await api.call("POST", "v1/owner-tokens")).token);
}

/** Reloading leaves nothing of the owner's on the page. */
export function signOut() {
  token.set(null);
  location.reload();
}

export const ownerApi = new Api({
  token: () => token.get(),
  refused() {
    signOut();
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
