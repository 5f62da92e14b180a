/** The team's draft of the guidance, as this page knows it. */

import { ownerApi } from "../../shared/owner.js";
import { stored } from "../../shared/storage.js";
import { me } from "../me.js";

/** A colleague has changed the same piece. `theirs` is its text now. */
export class Clash extends Error {
  constructor(theirs) {
    super("Not saved: a colleague has just changed this.");
    this.theirs = theirs;
  }
}

/** `{ text, seen }` for what has been typed into a box and is not saved yet. It outlasts the page, and the session. */
export const unsaved = (part) => stored(`draft guidance ${part} ${me.account ?? ""}`);

export const hasUnsaved = () => ["instructions", "greeting", "suggestions"].some((part) => unsaved(part).get());

let last = Promise.resolve();

/** Requests go one at a time, so that whatever is read has all that was typed before it. */
function inTurn(work) {
  const done = last.then(work);
  last = done.catch(() => {});
  return done;
}

async function read() {
  draft.state = await ownerApi.call("GET", "v1/guidance");
  return draft.state;
}

export const draft = {
  /** What `GET /v1/guidance` last gave. */
  state: null,

  /** The id of the saved test that is being worked on. */
  fixing: null,

  load: () => inTurn(read),

  textOf(part, title) {
    const value = this.state.draft[part];
    if (Array.isArray(value)) return value.join("\n");
    if (typeof value === "string") return value;
    return Object.entries(value).find(([name]) => name.toLowerCase() === title.toLowerCase())?.[1] ?? "";
  },

  /**
   * Each edit is `{ part, title, text, seen, onSaved }`. `seen` is the text that it replaces, or a function that gives it.
   * What colleagues have done to other pieces is taken in. If they have changed one of these, it throws a `Clash`.
   */
  save: (...edits) =>
    inTurn(async () => {
      for (;;) {
        const { revision } = draft.state.draft;
        const body = { revision, operator: me.signature };
        for (const { part, title, text, seen } of edits) {
          const theirs = draft.textOf(part, title);
          if (theirs !== (seen.call?.() ?? seen) && theirs !== text.trim()) throw new Clash(theirs);
          body[part] = title ? { ...body[part], [title]: text } : part === "suggestions" ? text.split("\n") : text;
        }
        try {
          draft.state.draft = await ownerApi.call("PUT", "v1/guidance/draft", body);
          for (const edit of edits) edit.onSaved?.(draft.textOf(edit.part, edit.title));
          return await read();
        } catch (error) {
          if (error.code !== "conflict" || (await read()).draft.revision === revision) throw error;
        }
      }
    }),
};
