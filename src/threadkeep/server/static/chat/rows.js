/** What a thread's transcript shows besides its stored messages: the greeting, failures, options, the draft, the unsent. */

import { errorRow, messageRow, thinkingRow } from "../shared/bubbles.js";
import { h } from "../shared/dom.js";
import { button } from "../shared/icons.js";
import { say } from "../shared/text.js";

/** The message itself is the cause. Any other failure may have been mended since, as a wrong key can be. */
const HOPELESS = ["model_refused", "model_overflow"];

export const withPerson = (state) => state?.status === "waiting" || state?.status === "human";

/** Whether the team, or news of a change, may write when the user is no longer here. */
export const expectsWord = (state) => withPerson(state) || state?.changes.some(({ outcome }) => outcome === "waiting" || outcome === "pending");

/** The ids of the stored messages that have a reply on its way. */
export function awaited(thread, messages) {
  const answered = new Set(messages.map((message) => message.reply_to));
  const ids = new Set([...(thread.feed?.state?.pending ?? []), ...thread.drafts.keys()]);
  return [...ids].filter((id) => !answered.has(id));
}

/** The options that can be picked now. They last only until anything else is said. */
function openOptions(thread, messages) {
  const idle = thread.feed?.state?.status === "bot" && !thread.unsent.length && !awaited(thread, messages).length;
  return (idle && messages.at(-1)?.options) || [];
}

/**
 * As `Transcript.show` takes it. `onEdit` gets the text and the attachments of an unsent message that the user takes
 * back, and `onPick` the text of an option.
 */
export function rowsOf(thread, messages, { names, greeting, onEdit, onRetry, onPick }) {
  const retry = (again) => ({
    [say.retry]() {
      again();
      onRetry();
    },
  });
  const [waiting, options] = [awaited(thread, messages), openOptions(thread, messages)];
  const picks = options.length > 0 && [`options ${messages.at(-1).id}`, () => optionsRow(options, onPick)];
  const draft = waiting.map((id) => ({ id, text: thread.drafts.get(id) })).find(({ text }) => text);
  return {
    messages,
    draft,
    before: [greeting && ["greeting", () => messageRow({ role: "assistant", text: greeting }, names)]],
    under: (message) => !waiting.includes(message.id) && failure(thread, message.id, messages, retry),
    after: [picks, ...ending(thread, waiting, draft, names, retry, onEdit)],
  };
}

function optionsRow(options, onPick) {
  const buttons = options.map((text) => button("outline", h("bdi", {}, text), () => onPick(text)));
  return h("li.row", {}, h("div.answers", { role: "group", "aria-label": say.yourAnswer }, buttons));
}

function failure(thread, id, messages, retry) {
  const failed = thread.feed.state?.failures.find((each) => each.message_id === id);
  if (!failed || messages.some((message) => message.reply_to === id)) return null;
  const { code, message } = thread.refusals.get(id) ?? failed.error;
  const actions = HOPELESS.includes(code) ? {} : retry(() => thread.retry(id));
  return [`failure ${id} ${message}`, () => errorRow(message, actions)];
}

function ending(thread, waiting, draft, names, retry, onEdit) {
  const { feed, unsent } = thread;
  const rows = unsent.map(({ key, text, attachments }) => [key, () => messageRow({ role: "user", text, attachments }, names, { files: thread.files })]);
  if (unsent[0]?.error) return [...rows, notSent(thread, unsent[0], retry, onEdit)];
  if (draft) return rows;
  if (feed?.problem && (waiting.length || !feed.state)) {
    const message = feed.state ? say.connectionLost : feed.problem.message;
    return [...rows, [message, () => errorRow(message, retry(() => feed.reconnect()))]];
  }
  const thinking = (waiting.length > 0 || unsent.length > 0) && !withPerson(feed?.state);
  return [...rows, thinking && ["thinking", () => thinkingRow(names.assistant)]];
}

function notSent(thread, { key, text, attachments, error }, retry, onEdit) {
  const edit = () => {
    thread.discard(key);
    thread.resend();
    onEdit(text, attachments);
  };
  const actions = { ...(error.retryable && retry(() => thread.resend())), [say.edit]: edit };
  return [`${key} ${error.message}`, () => errorRow(say.notSent(error.message), actions)];
}
