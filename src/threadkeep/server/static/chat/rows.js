/** What a thread's transcript shows besides its stored messages: the greeting, failures, the draft and the unsent. */

import { draftRow, errorRow, messageRow, thinkingRow } from "../shared/bubbles.js";

export const withPerson = (state) => state?.status === "waiting" || state?.status === "human";

/** The ids of the stored messages that have a reply on its way. */
export function awaited(thread, messages) {
  const answered = new Set(messages.map((message) => message.reply_to));
  const ids = new Set([...(thread.feed?.state?.pending ?? []), ...thread.drafts.keys()]);
  return [...ids].filter((id) => !answered.has(id));
}

/** As `Transcript.show` takes it. `onEdit` gets the text of an unsent message that the user takes back. */
export function rowsOf(thread, messages, { names, greeting, onEdit }) {
  const waiting = awaited(thread, messages);
  return {
    messages,
    before: [greeting && ["greeting", () => messageRow({ role: "assistant", text: greeting }, names)]],
    under: (message) => !waiting.includes(message.id) && failure(thread, message.id, messages),
    after: ending(thread, waiting, names, onEdit),
  };
}

function failure(thread, id, messages) {
  const failed = thread.feed.state?.failures.find((each) => each.message_id === id);
  if (!failed || messages.some((message) => message.reply_to === id)) return null;
  const { message, retryable } = thread.refusals.get(id) ?? failed.error;
  return [`failure ${id} ${message}`, () => errorRow(message, { Retry: retryable && (() => thread.retry(id)) })];
}

function ending(thread, waiting, names, onEdit) {
  const { feed, unsent, drafts } = thread;
  const draft = waiting.map((id) => drafts.get(id)).find(Boolean);
  const rows = [
    draft && [`draft ${draft}`, () => draftRow(draft)],
    ...unsent.map(({ key, text }) => [key, () => messageRow({ role: "user", text }, names)]),
  ];
  if (unsent[0]?.error) return [...rows, notSent(thread, unsent[0], onEdit)];
  if (draft) return rows;
  if (feed?.problem && (waiting.length || !feed.state)) {
    const message = feed.state
      ? "The connection was lost. Your message is saved, and the reply will appear here."
      : feed.problem.message;
    return [...rows, [message, () => errorRow(message, { Retry: () => feed.reconnect() })]];
  }
  const thinking = (waiting.length > 0 || unsent.length > 0) && !withPerson(feed?.state);
  return [...rows, thinking && ["thinking", () => thinkingRow(names.assistant)]];
}

function notSent(thread, { key, text, error }, onEdit) {
  const edit = () => {
    thread.discard(key);
    thread.resend();
    onEdit(text);
  };
  const actions = { Retry: error.retryable && (() => thread.resend()), Edit: edit };
  return [`${key} ${error.message}`, () => errorRow(`Not sent. ${error.message}`, actions)];
}
